"""etcd's membership, through its JSON gateway: `etcd3` has no calls for learners."""

from __future__ import annotations

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from .._core import layout
from .._core.errors import UnreachableError
from .._core.membership import EtcdMember, NotYetError
from . import files, web


def _ask(ip: str, path: str, body: dict[str, Any] | None, seconds: float = 5) -> dict[str, Any]:
    context = web.as_leaf(files.read(layout.current("pki/etcd-server-ca.crt")), "etcd-client")
    url = layout.url(ip, layout.ETCD_PORT) + path
    data = None if body is None else json.dumps(body).encode()
    with web.exchange("POST" if data else "GET", url, context, body=data, seconds=seconds) as response:
        status, text = response.status, response.read()
    try:
        answer: dict[str, Any] = json.loads(text)
    except ValueError:
        raise UnreachableError(f"etcd at {ip} answered with status {status}") from None
    if status != HTTPStatus.OK:
        raise NotYetError(f"etcd at {ip} says: {answer.get('message') or answer.get('reason') or status}")
    return answer


def _probed(member: EtcdMember) -> EtcdMember:
    if not member.name or member.learner:
        return member
    try:
        _ask(member.ip, "/health?exclude=NOSPACE", None, 3)
        status = _ask(member.ip, "/v3/maintenance/status", {}, 3)
    except (UnreachableError, NotYetError):
        return member
    return replace(member, healthy=True, leader=status.get("leader") == member.id)


def _members(answer: dict[str, Any]) -> list[EtcdMember]:
    return [
        EtcdMember(each["ID"], each.get("name", ""), each["peerURLs"][0], each.get("isLearner", False))
        for each in answer["members"]
    ]


class Members:
    def __init__(self, ips: Sequence[str]) -> None:
        self._ips = list(dict.fromkeys(ips))

    def _call(self, action: str, body: dict[str, Any]) -> dict[str, Any]:
        errors: list[UnreachableError | NotYetError] = []
        for ip in list(self._ips):
            try:
                answer = _ask(ip, f"/v3/cluster/member/{action}", body)
            except (UnreachableError, NotYetError) as error:
                errors.append(error)
                continue
            self._ips = [ip, *(each for each in self._ips if each != ip)]
            return answer
        raise NotYetError("; ".join(map(str, errors)) or "no etcd member is known")

    def listed(self, *, quorum: bool = True) -> list[EtcdMember]:
        """Without `quorum`, the list is that of whichever member answers."""
        return _members(self._call("list", {"linearizable": quorum}))

    def probed(self, *, quorum: bool = True) -> list[EtcdMember]:
        members = self.listed(quorum=quorum)
        with ThreadPoolExecutor(len(members)) as pool:
            return list(pool.map(_probed, members))

    def add_learner(self, peer_url: str) -> None:
        self._call("add", {"peerURLs": [peer_url], "isLearner": True})

    def promote(self, member: EtcdMember) -> None:
        self._call("promote", {"ID": member.id})

    def remove(self, member: EtcdMember) -> None:
        self._call("remove", {"ID": member.id})
