"""Give etcd's free room back, and end an alarm that no longer holds. A full etcd takes no write, and so no lock."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

from ..._core.errors import KeelError, UnreachableError
from ..._core.model.state import Peer
from ..._core.rules import capacity, membership
from ..._core.rules.capacity import NO_SPACE, Usage
from ..._core.rules.membership import EtcdMember, NotYetError
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import View
from ..._host.etcd.members import Members
from ..._host.host import Host
from .. import fetching
from ..executor import Action, Report, Step, Then, change

_DEFRAGMENT_SECONDS = 600
_PATIENCE_SECONDS = 30


def is_full(host: Host, view: View) -> bool:
    return NO_SPACE in host.clock.retry(fetching.etcd_members(host, view).alarms, NotYetError, _PATIENCE_SECONDS)


def usages(members: Members) -> dict[str, Usage]:
    found = {}
    for member in membership.voters(members.listed(quorum=False)):
        with contextlib.suppress(UnreachableError, NotYetError):
            found[member.label] = members.usage(member)
    return found


def disarm(host: Host, view: View) -> Step:
    """Disarms only if every member that answers has room. An absent member that has none raises the alarm again."""
    members = fetching.etcd_members(host, view)
    if is_full(host, view) and all(each.has_room for each in usages(members).values()):
        yield change("disarm", f"etcd's alarm {NO_SPACE}", members.disarm, NO_SPACE)


def full_error(host: Host, view: View) -> KeelError:
    usage = capacity.fullest(list(usages(fetching.etcd_members(host, view)).values())) or Usage(0, 0, 0)
    return KeelError(
        f"etcd is over its quota, and refuses every write: it takes {usage}. Run defragment, which gives back what "
        f"is not in use. If that is too little, {capacity.larger_quota(usage.size)}."
    )


def _spare(members: Members, member: EtcdMember) -> str:
    return membership.check_stop(members.probed(), member.peer_url)


def _check_back(members: Members, member: EtcdMember) -> None:
    if not any(each.healthy and each.id == member.id for each in members.probed()):
        raise NotYetError(f"{member.label} is not healthy after its defragmentation. Run status.")


def _defragment(host: Host, members: Members, member: EtcdMember, lock: Lock | None) -> None:
    if lock is not None:
        lock.check()
    members.defragment(member, _DEFRAGMENT_SECONDS)
    host.clock.retry(functools.partial(_check_back, members, member), NotYetError, _PATIENCE_SECONDS, pause=1)


def shrink_new_member(host: Host, view: View, node: Peer) -> Step:
    """In a young cluster a new member replays the whole log, and fills up with history that the others have freed."""
    members, retry = fetching.etcd_members(host, view), host.clock.retry

    def caught_up() -> tuple[EtcdMember, Usage]:
        for member in (each for each in members.probed() if each.healthy and each.peer_url == node.peer_url):
            return member, members.usage(member)
        raise NotYetError(f"etcd on {node.name} has joined, and is not healthy. Run status.")

    member, usage = retry(caught_up, (NotYetError, UnreachableError), 4 * _PATIENCE_SECONDS)
    if usage.is_nearly_full and 2 * usage.in_use < usage.size:
        yield change("defragment", f"etcd on {node.name}", _defragment, host, members, member, None)
        yield from disarm(host, view)


def _finish(host: Host, view: View) -> Step:
    yield from disarm(host, view)
    found = usages(fetching.etcd_members(host, view))
    usage = capacity.fullest(list(found.values()))
    if is_full(host, view) and usage is not None:
        raise KeelError(
            f"Even defragmented, etcd takes {usage}, and still refuses every write. "
            f"To give it room, {capacity.larger_quota(usage.size)}."
        )
    yield Report({"members": {name: str(each) for name, each in found.items()}})


def _in_turn(host: Host, members: Members, done: set[str]) -> Iterator[EtcdMember]:
    """It probes again after each member, since one that was down or behind may be back by then."""
    while True:
        voters = membership.voters(host.clock.retry(members.probed, NotYetError, _PATIENCE_SECONDS))
        left = [each for each in voters if each.healthy and each.id not in done]
        if not left:
            return
        member = min(left, key=lambda each: each.leader)
        done.add(member.id)
        yield member


def defragment(host: Host) -> Step:
    """A member is silent while it is defragmented, so each passes the gate of a restart. The leader goes last."""
    with fetching.cluster(host) as (_, store, view), Lock(host.clock, store.etcd, "etcd is defragmented") as lock:
        members, is_locked = fetching.etcd_members(host, view), not is_full(host, view)
        done: set[str] = set()
        if is_locked:
            yield Action(lock.take)
        for member in _in_turn(host, members, done):
            warning = host.clock.retry(functools.partial(_spare, members, member), NotYetError, _PATIENCE_SECONDS, 1)
            yield Report(warnings=[warning] if warning else [])
            yield change(
                "defragment", f"etcd on {member.label}", _defragment, host, members, member, lock if is_locked else None
            )
        left = [each for each in membership.voters(members.listed(quorum=False)) if each.id not in done]
        yield Report(warnings=[f"{each.label} is down, and is left out." for each in left])
        yield Then(lambda: _finish(host, view), lambda: disarm(host, view))
