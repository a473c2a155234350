"""Tell which connections carry a revoked certificate's watches, `exec` sessions and port forwards.

An API server authorises a request once, and cannot be told to end one. Its audit log says who has which request open,
and from which address, but not from which port. A client sends its first request right after it has connected, so the
times tell the connections of one address apart.
"""

from __future__ import annotations

import calendar
import contextlib
import json
import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .. import ips
from . import marks, rules
from .authorization import CREDENTIAL_ID
from .section import ID, NODE, SERIAL, TICKETS, Revocation

# Short requests only help to tell connections apart, so of a busy client's many lines only the last are read.
_RECENT = 20_000
_LASTING = re.compile(r'"verb":"watch"|"subresource":"(exec|attach|portforward|log|proxy)"')


@dataclass(frozen=True)
class Connection:
    """These are the client's address and port."""

    ip: str
    port: int
    # The time is 0 if the kernel has not noted it.
    began: float = 0


@dataclass(frozen=True)
class Request:
    id: str
    ip: str
    began: float
    is_open: bool


def words(revocations: Iterable[Revocation]) -> list[str]:
    """Every line of the log about such a certificate has one of these words."""
    found = []
    for each in revocations:
        if each.kind == ID:
            found.append(f'"{marks.ID}{each.name}"')
        elif each.kind == NODE:
            found += [f'"{marks.NODE}{each.name}"', f'"{marks.KUBELET}{each.name}"']
        elif each.kind == TICKETS:
            found.append(f'"{marks.TICKET}')
        elif each.kind != SERIAL:
            # Go escapes more characters than Python, but never those before the first of these.
            plain = next((index for index, letter in enumerate(each.name) if letter in '"\\<>&\u2028\u2029'), None)
            found.append(f'"username":"{each.name[:plain]}' + '"' * (plain is None))
    return found


def _moment(text: str) -> float:
    seconds, _, fraction = text.removesuffix("Z").partition(".")
    return calendar.timegm(time.strptime(seconds, "%Y-%m-%dT%H:%M:%S")) + float(f"0.{fraction}")


def requests(
    lines: Sequence[str], revocations: Sequence[Revocation], since: float, known: Mapping[str, Request]
) -> dict[str, Request]:
    """Adds the requests of revoked certificates. Those from before `since` are of an API server that has ended."""
    found = dict(known)
    for line in (*filter(_LASTING.search, lines[:-_RECENT]), *lines[-_RECENT:]):
        # The last line may be half written.
        with contextlib.suppress(ValueError, LookupError):
            event = json.loads(line)
            user, began, name = event["user"], _moment(event["requestReceivedTimestamp"]), event["auditID"]
            by_certificate = user["extra"][CREDENTIAL_ID][0].startswith("X509SHA256=")
            if by_certificate and began >= since and rules.denies(revocations, user["username"], user["groups"]):
                # A client chooses its request's id and all addresses but the last. Only the time is the server's.
                key = f"{name} {began}"
                is_open = event["stage"] == "ResponseStarted" and (key not in found or found[key].is_open)
                found[key] = Request(key, ips.spelt(event["sourceIPs"][-1]), began, is_open)
    return found


def suspects(connections: Iterable[Connection], made: Sequence[Request]) -> list[Connection]:
    """Returns the connections that can carry one of the open requests, the likeliest first."""
    newest: dict[str, float] = {}
    for request in (each for each in made if each.is_open):
        newest[request.ip] = max(request.began, newest.get(request.ip, 0))

    def silence(connection: Connection) -> float:
        later = (each.began for each in made if each.ip == connection.ip and each.began >= connection.began)
        return min(later) - connection.began if connection.began else math.inf

    return sorted((each for each in connections if each.ip in newest and each.began <= newest[each.ip]), key=silence)
