"""etcd's membership, through its JSON gateway: `etcd3` has no calls for learners."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from ..._core.errors import UnreachableError
from ..._core.rules.membership import EtcdMember, NotYetError
from .gateway import ask


def _probed(member: EtcdMember) -> EtcdMember:
    if not member.name or member.learner:
        return member
    try:
        ask(member.ip, "/health?exclude=NOSPACE", None, 3)
        status = ask(member.ip, "/v3/maintenance/status", {}, 3)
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
                answer = ask(ip, f"/v3/cluster/member/{action}", body)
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
