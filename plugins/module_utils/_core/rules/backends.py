"""Decides when to end the connections to a server behind the load balancer.

HAProxy sends no new connection to a server that fails its check, but leaves the open ones, and a kubelet has only one.
It could end them itself. It would then also end the requests that a stopping server is finishing, and miss those of its
old processes, which check nothing after a reload.
"""

from __future__ import annotations

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus

from ..model import protocol

# HAProxy has these words for a closed port and for an unanswered request.
_REFUSED, _NO_ANSWER = "L4CON", "L7TOUT"
# Two tries to connect take less than this if they are refused, and more if nothing answers.
_REFUSAL_MILLISECONDS = 1500
_PROXIES = ("api", "etcd")
# A stopping API server fails its check for less than this before it closes its port.
_PATIENCE_SECONDS = 3
_REPEAT_SECONDS = 5
# A server that was down at the first look may be starting: it is new, or this host has just booted.
_START_SECONDS = 30


@dataclass(frozen=True)
class Backend:
    proxy: str
    server: str
    # "UP 1/2" is a server that has failed one check.
    status: str
    last_check: str

    @property
    def is_up(self) -> bool:
        return self.status.startswith("UP")


def _last_check(row: Mapping[str, str]) -> str:
    """An agent's check passes through HAProxy itself, and so ends with a status. A star marks a check under way."""
    status = int(row.get("check_code") or 0)
    if status == HTTPStatus.SERVICE_UNAVAILABLE:
        return _REFUSED if int(row["check_duration"] or 0) < _REFUSAL_MILLISECONDS else _NO_ANSWER
    words: dict[int, str] = {protocol.PORT_CLOSED: _REFUSED, HTTPStatus.GATEWAY_TIMEOUT: _NO_ANSWER}
    return words.get(status) or row["check_status"].lstrip("* ")


def parse(statistics: str) -> list[Backend]:
    """Parses HAProxy's `show stat`."""
    return [
        Backend(row["# pxname"], row["svname"], row["status"], _last_check(row))
        for row in csv.DictReader(statistics.splitlines())
        if row.get("check_status") and row["# pxname"] in _PROXIES
    ]


def pause(backends: Sequence[Backend]) -> float:
    """Even the long pause between looks is shorter than a check that gets no answer."""
    return 2.5 if all(each.status == "UP" for each in backends) else 0.25


class SickServers:
    def __init__(self) -> None:
        self._due: dict[tuple[str, str], float] = {}
        # These have closed their port and not been ready since. Their only connections are from hosts that have seen
        # them become ready a moment before this one does.
        self._starting: set[tuple[str, str]] = set()
        self._seen_up: set[tuple[str, str]] = set()

    def to_leave(self, backends: Sequence[Backend], now: float) -> list[Backend]:
        """Leaves a sick server only while another is up, since a watch on it is better than none."""
        if not backends:
            # HAProxy has not answered, as can happen in a reload.
            return []
        served = {each.proxy for each in backends if each.is_up}
        down = {(each.proxy, each.server): each for each in backends if not each.is_up}
        self._starting = {key for key, each in down.items() if key in self._starting or each.last_check == _REFUSED}
        self._seen_up = {(each.proxy, each.server) for each in backends if each.is_up} | (self._seen_up & set(down))
        sick = [each for key, each in down.items() if each.proxy in served and key not in self._starting]
        earlier, self._due, found = self._due, {}, []
        for each in sick:
            # Two checks without an answer have taken their time already.
            patience = 0 if each.last_check == _NO_ANSWER else _PATIENCE_SECONDS
            first = now + (patience if (each.proxy, each.server) in self._seen_up else _START_SECONDS)
            due = earlier.get((each.proxy, each.server), first)
            self._due[each.proxy, each.server] = now + _REPEAT_SECONDS if due <= now else due
            found += [each] if due <= now else []
        return found
