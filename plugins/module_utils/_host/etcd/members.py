"""Membership uses etcd's JSON gateway, since `etcd3` has no calls for learners."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from ..._core.errors import UnreachableError
from ..._core.rules.capacity import Usage
from ..._core.rules.membership import EtcdMember, NotYetError
from .gateway import ask, metric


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
                answer = ask(ip, f"/v3/{action}", body)
            except (UnreachableError, NotYetError) as error:
                errors.append(error)
                continue
            self._ips = [ip, *(each for each in self._ips if each != ip)]
            return answer
        raise NotYetError("; ".join(map(str, errors)) or "no etcd member is known")

    def listed(self, *, quorum: bool = True) -> list[EtcdMember]:
        """Without `quorum`, the list is that of whichever member answers."""
        return _members(self._call("cluster/member/list", {"linearizable": quorum}))

    def probed(self, *, quorum: bool = True) -> list[EtcdMember]:
        members = self.listed(quorum=quorum)
        with ThreadPoolExecutor(len(members)) as pool:
            return list(pool.map(_probed, members))

    def add_learner(self, peer_url: str) -> None:
        self._call("cluster/member/add", {"peerURLs": [peer_url], "isLearner": True})

    def promote(self, member: EtcdMember) -> None:
        self._call("cluster/member/promote", {"ID": member.id})

    def remove(self, member: EtcdMember) -> None:
        self._call("cluster/member/remove", {"ID": member.id})

    def move(self, member: EtcdMember, peer_url: str) -> None:
        self._call("cluster/member/update", {"ID": member.id, "peerURLs": [peer_url]})

    def is_leader(self, ip: str) -> bool:
        status = ask(ip, "/v3/maintenance/status", {}, 2)
        return bool(status.get("leader") == status["header"]["member_id"])

    def started_at(self, member: EtcdMember) -> float:
        return metric(member.ip, "process_start_time_seconds")

    def flush(self, member: EtcdMember) -> None:
        """Returns once the writes that the member has taken so far are committed.

        A question about alarms goes through the log behind them, changes nothing, and works on a full etcd.
        """
        ask(member.ip, "/v3/maintenance/alarm", {"action": "GET"}, 3)

    def hand_over(self, leader: EtcdMember, successor: EtcdMember) -> None:
        ask(leader.ip, "/v3/maintenance/transfer-leadership", {"targetID": successor.id})

    def _alarms(self) -> list[dict[str, str]]:
        return list(self._call("maintenance/alarm", {"action": "GET"}).get("alarms", ()))

    def alarms(self) -> list[str]:
        return sorted({each["alarm"] for each in self._alarms()})

    def disarm(self, kind: str) -> None:
        for each in self._alarms():
            if each["alarm"] == kind:
                self._call("maintenance/alarm", {**each, "action": "DEACTIVATE"})

    def usage(self, member: EtcdMember) -> Usage:
        status = ask(member.ip, "/v3/maintenance/status", {}, 3)
        quota = int(metric(member.ip, "etcd_server_quota_backend_bytes"))
        return Usage(int(status["dbSize"]), int(status["dbSizeInUse"]), max(quota, 0))

    def log_index(self, member: EtcdMember) -> int:
        """Returns the last index that the member knows to be committed."""
        return int(ask(member.ip, "/v3/maintenance/status", {}, 3)["raftIndex"])

    def defragment(self, member: EtcdMember, seconds: int) -> None:
        """Compacts first, and waits until this member has done so."""
        revision = ask(member.ip, "/v3/maintenance/status", {})["header"]["revision"]
        # etcd refuses if nothing was written since the last time.
        with contextlib.suppress(NotYetError):
            ask(member.ip, "/v3/kv/compaction", {"revision": revision, "physical": True}, seconds)
        ask(member.ip, "/v3/maintenance/defragment", {}, seconds)
