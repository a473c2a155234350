"""Make this host a voting etcd member: as a learner first, and from wherever an earlier attempt stopped."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

from ..._core import awaited, layout
from ..._core.components import catalog, units
from ..._core.errors import KeelError
from ..._core.model.state import Identity, Peer
from ..._core.rules import membership
from ..._core.rules.membership import EtcdMember, NotYetError
from ..._host.etcd import cluster_lock, etcd_start
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore
from ..._host.etcd.members import Members
from ..._host.host import Host
from ..._host.linux import files, unit_links
from ..._host.store import aside, node_files
from ..._host.store.node_files import NodeState
from .. import firewall
from ..node import gate
from ..revocation import lists

_UNIT = units.service(units.DATASTORE)
_BLOCKED_SECONDS = 30
_CONNECT_SECONDS = 60
_CATCH_UP_SECONDS = 900
# etcd sets 128 MB aside for its log.
_ROOM = 256 << 20


def is_member(host: Host, node: Peer, members: Members) -> bool:
    voters = membership.voters(host.clock.retry(members.listed, NotYetError, 20))
    return node_files.has_etcd_data(host) and any(each.peer_url == node.peer_url for each in voters)


def host_is_sound(host: Host, node_state: NodeState) -> bool:
    """Tells whether a new member would fare better than the one that crashes. etcd must be stopped."""
    ports, version = set(catalog.BY_NAME[units.DATASTORE].ports), node_state.config.versions.etcd
    return (
        host.disk.exists(layout.program("etcd", version, "etcd"))
        and host.disk.free_bytes(layout.ETCD_DATA) > _ROOM
        and bool(host.system.device_of(node_state.node.ip))
        and not host.system.listeners(ports)
    )


def others_have_quorum(members: Members, node: Peer) -> bool:
    with contextlib.suppress(NotYetError):
        return (
            membership.survivable(
                [replace(each, healthy=each.healthy and each.ip != node.ip) for each in members.probed()]
            )
            >= 0
        )
    return False


@dataclass(frozen=True)
class _Joining:
    host: Host
    identity: Identity
    store: Datastore
    members: Members
    lock: Lock

    def _start(self) -> EtcdMember:
        host, node = self.host, self.identity.node
        listed = host.clock.retry(self.members.listed, NotYetError, 20)
        learner = next(each for each in listed if each.peer_url == node.peer_url)
        cluster = ",".join(f"{node.name if each is learner else each.label}={each.peer_url}" for each in listed)
        files.directory(host.disk, layout.ETCD_DATA)
        etcd_start.allow_joining(host, self.identity, cluster)
        lists.before_etcd(host)
        unit_links.add(host, _UNIT)
        host.systemd.act("restart", [_UNIT])
        return learner

    def _give_up(self, learner: EtcdMember) -> KeelError:
        error = gate.failure(self.host, units.DATASTORE, "did not catch up with the other members")
        self.host.systemd.act("stop", [_UNIT])
        unit_links.disable(self.host, _UNIT)
        # Left in place, the learner would keep every other host from joining.
        self.host.clock.retry(lambda: self.members.remove(learner), NotYetError, 20)
        return KeelError(
            f"{error}\nIt was taken out of etcd again. Check keel_etcd_args, and that the other etcd hosts "
            f"reach port {layout.ETCD_PEER_PORT} of {learner.ip}."
        )

    @awaited.during("waiting for the new etcd member to catch up")
    def _promote(self, learner: EtcdMember) -> None:
        host, began = self.host, self.host.clock.monotonic()
        while True:
            with contextlib.suppress(NotYetError):
                learner = next((each for each in self.members.listed() if each.id == learner.id), learner)
                if not learner.learner:
                    return
                # A learner has a name once it has spoken to the others.
                if learner.name and node_files.has_etcd_data(host):
                    etcd_start.require_data(host, self.identity)
                    self.lock.check()
                    self.members.promote(learner)
                    return
            crashing = host.systemd.statuses([_UNIT])[_UNIT].restarts > 2
            if crashing or host.clock.monotonic() - began > (_CATCH_UP_SECONDS if learner.name else _CONNECT_SECONDS):
                raise self._give_up(learner)
            host.clock.sleep(0.2)

    def _stop_without_data(self) -> list[EtcdMember]:
        """etcd's files were deleted while it ran, so it can never start again."""
        if membership.check_stop(self.members.probed(), self.identity.node.peer_url):
            raise KeelError(
                f"Its etcd still runs, but its data in {layout.ETCD_DATA} is gone, and the cluster has no quorum "
                "without it. Do not stop it. Run snapshot now, and then restore."
            )
        self.lock.check()
        self.host.systemd.act("stop", [_UNIT])
        return self.members.probed()

    def _probed(self) -> list[EtcdMember]:
        """A member may have joined since this host enrolled. Until its firewall lets this host in, it seems down."""
        node, listed = self.identity.node, self.members.listed()
        self.host.system.send_from(node.ip, [each.ip for each in listed])
        probed = self.members.probed()
        is_new = all(each.peer_url != node.peer_url for each in probed)
        if is_new and not all(each.healthy for each in membership.voters(probed)):
            self.store.expect(node.ip)
        return probed

    def run(self) -> None:
        host, node = self.host, self.identity.node
        while True:
            probed, has_data = self._probed(), node_files.has_etcd_data(host)
            if not has_data and any(each.healthy and each.peer_url == node.peer_url for each in probed):
                probed = self._stop_without_data()
            move = membership.next_move(probed, node.name, node.peer_url, has_data=has_data)
            if move.action == membership.NOTHING:
                return
            if move.action == membership.RESUME:
                self._promote(self._start())
                return
            self.lock.check()
            host.systemd.act("stop", [_UNIT])
            if move.member is not None:
                self.members.remove(move.member)
                continue
            firewall.check_etcd(host, node, self.store, probed)
            aside.move_etcd_data(host)
            self.lock.check()
            # etcd refuses until its voters have been connected for five seconds.
            host.clock.retry(lambda: self.members.add_learner(node.peer_url), NotYetError, 10)


def run(host: Host, identity: Identity, store: Datastore, members: Members) -> None:
    # Only time with the lock counts: waiting for other hosts to join is progress.
    patience = _BLOCKED_SECONDS
    while True:
        try:
            with cluster_lock.held(host.clock, store.etcd, f"{identity.node.name} joins etcd") as lock:
                _Joining(host, identity, store, members, lock).run()
                return
        except NotYetError:
            patience -= 3
            if patience <= 0:
                raise
        host.clock.sleep(1.5)
