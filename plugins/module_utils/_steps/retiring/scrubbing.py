"""Rid this host's etcd member of all earlier values, in its history, its free pages and its log. It keeps running.

etcd has no call that trims its log. It starts a new segment when one is full, and releases the earlier ones at its
next raft snapshot. Entries that change nothing bring both about within seconds.
"""

from __future__ import annotations

from ..._core.errors import KeelError, UnreachableError
from ..._core.rules.membership import EtcdMember, NotYetError
from ..._host.etcd import datastore, wal
from ..._host.etcd.client import Etcd
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore, View
from ..._host.etcd.members import Members
from ..._host.etcd.scrub_notes import ScrubNotes
from ..._host.host import Host
from ..._host.store.node_files import NodeState
from .. import fetching, safety
from ..cluster import etcd_space
from ..executor import Action, Report, Step, change

_SEGMENT_BYTES, _BULK_BYTES = 64_000_000, 128_000
# A leader keeps this many entries from before its snapshot in memory, and a new member would be sent them.
_CATCH_UP_ENTRIES = 5000
_CATCH_UP_FLAGS = ("snapshot-catchup-entries", "experimental-snapshot-catchup-entries")
_ENTRIES_AT_ONCE, _MOST_ENTRIES = 500, 250_000
_DEFRAGMENT_SECONDS, _PATIENCE_SECONDS = 600, 30
_PASSING = (UnreachableError, NotYetError)
_LEFT = "etcd's files on this host may still hold retired keys, and Secrets as they were stored before"


def left(host: Host, store: Datastore, view: View) -> list[EtcdMember]:
    notes = ScrubNotes(store.etcd, view.record)
    if not notes.is_open():
        return []
    return notes.left(host.clock.retry(fetching.etcd_members(host, view).listed, NotYetError, _PATIENCE_SECONDS))


def _catch_up_entries(node_state: NodeState) -> int:
    stated = node_state.config.settings.etcd_args
    given = (int(value) for flag in _CATCH_UP_FLAGS for value in stated.get(flag) or () if value.isdigit())
    return max([_CATCH_UP_ENTRIES, *given])


def _outgrow(host: Host, etcd: Etcd, members: Members, member: EtcdMember, horizon: int) -> None:
    """Returns once the member's log begins after that entry."""
    behind = horizon - members.log_index(member)
    if behind < _MOST_ENTRIES:
        if wal.starts(host)[-1] <= horizon:
            etcd.pad(max(behind, 0), 0)
            # A whole segment makes every other member start a new one too.
            etcd.pad(_SEGMENT_BYTES // _BULK_BYTES + 1, _BULK_BYTES)
        for _ in range(_MOST_ENTRIES // _ENTRIES_AT_ONCE):
            wal.drop_up_to(host, horizon)
            if wal.starts(host)[0] > horizon:
                return
            etcd.pad(_ENTRIES_AT_ONCE, 0)
    raise KeelError(
        f"{_LEFT}: it keeps more than {_MOST_ENTRIES} entries of its log. The cluster works as it is. Take "
        "snapshot-count and snapshot-catchup-entries out of keel_etcd_args, or set them to 10000, and run site."
    )


def _scrub(host: Host, node_state: NodeState, view: View, member: EtcdMember, lock: Lock) -> None:
    members, local = fetching.etcd_members(host, view), host.etcd.connect([datastore.LOCAL])
    notes = ScrubNotes(local, view.record)

    def shrink() -> int:
        # A read through this member returns only once it has all that was written before.
        notes.is_open()
        began = notes.begin(members.log_index(member))
        lock.check()
        local.shrink(_DEFRAGMENT_SECONDS)
        return began

    try:
        horizon = host.clock.retry(shrink, _PASSING, _PATIENCE_SECONDS, pause=1) + _catch_up_entries(node_state)
        host.clock.retry(lambda: _outgrow(host, local, members, member, horizon), _PASSING, 4 * _PATIENCE_SECONDS, 1)
        wal.drop_strays(host, horizon)
        lock.check()
        host.clock.retry(lambda: notes.note_done(member, members.listed()), _PASSING, _PATIENCE_SECONDS, pause=1)
    except _PASSING as error:
        raise KeelError(f"{_LEFT}: {error}. Run status, and then this again.") from None
    finally:
        local.close()


def run(host: Host, node_state: NodeState, store: Datastore, view: View, member: EtcdMember) -> Step:
    """A member answers nobody while it is defragmented, so this goes through the gate of a restart."""
    node = node_state.node
    if etcd_space.is_full(host, view):
        yield Report(warnings=[f"{_LEFT}, because etcd is over its quota. Run defragment, and then this again."])
        return
    with Lock(host.clock, store.etcd, f"etcd on {node.name} is scrubbed") as lock:
        yield Action(lock.take)
        try:
            safety.check_pause(host, node, view, etcd=True, api=False)
        except NotYetError:
            yield Report(warnings=[f"{_LEFT}. Run this again when every etcd member is up."])
            return
        yield change("scrub", "earlier values from etcd's files", _scrub, host, node_state, view, member, lock)
