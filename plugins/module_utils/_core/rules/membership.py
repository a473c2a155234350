"""No decision about etcd's members may cost the cluster its quorum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .. import values
from ..errors import KeelError

NOTHING, ADD, REPLACE, RESUME = "nothing", "add", "replace", "resume"


class NotYetError(KeelError):
    """Another member is in the way. Its own join may clear that shortly."""


@dataclass(frozen=True)
class EtcdMember:
    id: str
    # The name is empty until the member has started once.
    name: str
    peer_url: str
    learner: bool = False
    healthy: bool = False
    leader: bool = False

    @property
    def ip(self) -> str:
        return values.host_of(self.peer_url)

    @property
    def label(self) -> str:
        return self.name or self.ip


@dataclass(frozen=True)
class Move:
    action: str
    member: EtcdMember | None = None


def quorum(size: int) -> int:
    return size // 2 + 1


def voters(members: Sequence[EtcdMember]) -> list[EtcdMember]:
    return [member for member in members if not member.learner]


def survivable(members: Sequence[EtcdMember]) -> int:
    """Returns how many more members may fail, which is negative without quorum."""
    voting = voters(members)
    return sum(member.healthy for member in voting) - quorum(len(voting))


def _down(members: Sequence[EtcdMember]) -> str:
    return ", ".join(member.label for member in members if not member.healthy)


def find(members: Sequence[EtcdMember], name: str, peer_url: str) -> EtcdMember | None:
    by_url = next((member for member in members if member.peer_url == peer_url), None)
    return by_url or next((member for member in members if member.name == name), None)


def check_stop(members: Sequence[EtcdMember], peer_url: str) -> str:
    """Raise unless the member may be stopped for a moment. Returns a warning if that pauses the cluster."""
    voting = voters(members)
    others = [member for member in voting if member.peer_url != peer_url]
    if not any(member.healthy for member in voting if member.peer_url == peer_url):
        return ""
    if len(voting) <= 2:
        return f"etcd has only {len(voting)} member(s), so the cluster pauses while this one restarts."
    if sum(member.healthy for member in others) < quorum(len(voting)):
        raise NotYetError.unchanged(
            f"Stopping its etcd would lose quorum, because {_down(others)} is down.",
            "Bring that back, or remove it with remove_node, and run again.",
        )
    return ""


def check_remove(members: Sequence[EtcdMember], leaving: EtcdMember) -> None:
    if leaving.learner:
        return
    rest = [member for member in voters(members) if member.id != leaving.id]
    if not rest:
        raise KeelError.unchanged(
            f"{leaving.label} is the last etcd member.",
            "Add another server first or, to move the cluster or bring its data back, run restore. "
            "reset ends the cluster, and deletes its automatic snapshots too.",
        )
    if survivable(members) < 0 or survivable(rest) < 0:
        raise KeelError.unchanged(
            f"Removing {leaving.label} from etcd would lose quorum, because {_down(members)} is down.",
            "Bring that back, or remove it first.",
        )


def next_move(members: Sequence[EtcdMember], name: str, peer_url: str, *, has_data: bool) -> Move:
    entry = find(members, name, peer_url)
    if entry is not None:
        if entry.peer_url == peer_url and entry.learner and (has_data or not entry.name):
            return Move(RESUME, entry)
        if entry.peer_url == peer_url and has_data:
            return Move(NOTHING, entry)
        if entry.healthy:
            raise KeelError(f"A running etcd member at {entry.ip} is called {entry.label}. Set another keel_node_name.")
        check_remove(members, entry)
        return Move(REPLACE, entry)
    for member in members:
        if member.learner:
            raise NotYetError(
                f"{member.label} has not finished joining etcd, which takes one new member at a time. "
                "Run site on that host, or remove it with remove_node."
            )
    if _down(members):
        raise NotYetError(
            f"The etcd member {_down(members)} is down, and no member is added until it is back or gone. "
            "Start it, or remove it with remove_node, and run again."
        )
    return Move(ADD)
