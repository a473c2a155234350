"""Make this host a voting etcd member: as a learner first, and from wherever an earlier attempt stopped."""

from __future__ import annotations

import contextlib
import time

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.model.state import Identity, Peer
from ..._core.rules import membership
from ..._core.rules.membership import EtcdMember, NotYetError
from ..._host.etcd import cluster_lock, etcd_start
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore
from ..._host.etcd.members import Members
from ..._host.linux import commands, files, systemd
from ..._host.store import aside, node_files
from .. import firewall
from ..node import converge

_UNIT = units.service(units.DATASTORE)
_BLOCKED_SECONDS = 30
_CONNECT_SECONDS = 60
_CATCH_UP_SECONDS = 900


def is_member(node: Peer, members: Members) -> bool:
    listed = commands.retry(members.listed, NotYetError, 20)
    return node_files.has_etcd_data() and any(each.peer_url == node.peer_url and not each.learner for each in listed)


def _start(identity: Identity, members: Members) -> EtcdMember:
    node, listed = identity.node, commands.retry(members.listed, NotYetError, 20)
    own = next(each for each in listed if each.peer_url == node.peer_url)
    cluster = ",".join(f"{node.name if each is own else each.label}={each.peer_url}" for each in listed)
    files.directory(layout.ETCD_DATA)
    etcd_start.allow_joining(identity, cluster)
    systemd.add(_UNIT)
    systemd.act("restart", [_UNIT])
    return own


def _promote(identity: Identity, own: EtcdMember, members: Members, lock: Lock) -> None:
    began = time.monotonic()
    while True:
        with contextlib.suppress(NotYetError):
            own = next((each for each in members.listed() if each.id == own.id), own)
            if not own.learner:
                return
            # A learner has a name once it has spoken to the others.
            if own.name and node_files.has_etcd_data():
                etcd_start.require_data(identity)
                lock.check()
                members.promote(own)
                return
        elapsed = time.monotonic() - began
        crashing = systemd.statuses([_UNIT])[_UNIT].restarts > 2
        if crashing or elapsed > (_CATCH_UP_SECONDS if own.name else _CONNECT_SECONDS):
            error = converge.failure(units.DATASTORE, "did not catch up with the other members")
            systemd.act("stop", [_UNIT])
            systemd.disable(_UNIT)
            # Left in place, the learner would keep every other host from joining.
            commands.retry(lambda: members.remove(own), NotYetError, 20)  # noqa: B023
            raise KeelError(
                f"{error}\nIt was taken out of etcd again. Check keel_etcd_args, and that the other etcd hosts "
                f"reach port {layout.ETCD_PEER_PORT} of {own.ip}."
            )
        time.sleep(0.2)


def _stop_without_data(node: Peer, members: Members, lock: Lock) -> list[EtcdMember]:
    """Its files were deleted while it ran, so it can never start again."""
    if membership.check_stop(members.probed(), node.peer_url):
        raise KeelError(
            f"Its etcd still runs, but its data in {layout.ETCD_DATA} is gone, and the cluster has no quorum without "
            "it. Do not stop it. Run snapshot now, and then restore."
        )
    lock.check()
    systemd.act("stop", [_UNIT])
    return members.probed()


def _move(identity: Identity, members: Members, lock: Lock) -> None:
    node = identity.node
    while True:
        probed = members.probed()
        if not node_files.has_etcd_data() and any(each.healthy and each.peer_url == node.peer_url for each in probed):
            probed = _stop_without_data(node, members, lock)
        move = membership.next_move(probed, node.name, node.peer_url, has_data=node_files.has_etcd_data())
        if move.action == membership.NOTHING:
            return
        if move.action == membership.RESUME:
            _promote(identity, _start(identity, members), members, lock)
            return
        lock.check()
        systemd.act("stop", [_UNIT])
        if move.member is not None:
            members.remove(move.member)
            continue
        firewall.check_etcd(node, probed)
        aside.move_etcd_data()
        lock.check()
        # etcd refuses until its voters have been connected for five seconds.
        commands.retry(lambda: members.add_learner(node.peer_url), NotYetError, 10)


def run(identity: Identity, store: Datastore, members: Members) -> None:
    # Only time with the lock counts: waiting for other hosts to join is progress.
    patience = _BLOCKED_SECONDS
    while True:
        try:
            with cluster_lock.held(store.etcd, f"{identity.node.name} joins etcd") as lock:
                _move(identity, members, lock)
                return
        except NotYetError:
            patience -= 3
            if patience <= 0:
                raise
        time.sleep(1.5)
