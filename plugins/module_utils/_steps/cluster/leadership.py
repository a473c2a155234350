"""Hand etcd's leadership over, and stop a member that others use, without failing a write.

While a leader hands over, it drops the writes that its followers forward, and each of their clients gets an error after
7 s. So the API servers are paused first, and the writes that are under way get to finish.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.model import protocol
from ..._core.model.protocol import Request
from ..._core.model.state import Peer
from ..._core.rules import membership
from ..._core.rules.membership import EtcdMember, NotYetError
from ..._host.etcd.members import Members
from ..._host.host import Host
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching

_LOG = logging.getLogger(__name__)
# An API server goes on by itself after this long, so an act begins only while a good part of that is left.
HOLD_SECONDS, _LATEST_START = 0.8, 0.55
_ATTEMPTS = 4

_Act = Callable[[], None]


def hold(host: Host) -> None:
    host.systemd.pause(units.service(units.APISERVER), HOLD_SECONDS)


def release(host: Host) -> None:
    host.systemd.resume(units.service(units.APISERVER))


@dataclass(frozen=True)
class _ApiServers:
    host: Host
    node_state: NodeState

    def _tell(self, route: str, server: Peer) -> bool:
        host, node = self.host, self.node_state.node
        try:
            if server.name == node.name:
                (hold if route == protocol.HOLD else release)(host)
            else:
                client = fetching.join_client(host, self.node_state)
                request = Request(node, node_files.password(host))
                replace(client, urls=[layout.url(server.ip, layout.JOIN_PORT)]).first(route, request)
        except KeelError as error:
            _LOG.warning("%s did not take %s: %s", server.name, route, error)
            return False
        return True

    def tell(self, route: str, servers: Sequence[Peer]) -> list[Peer]:
        """Returns those that have done it."""
        done = self.host.clock.in_parallel(lambda each: self._tell(route, each), servers, len(servers) or 1)
        return [server for server, has_done in zip(servers, done) if has_done]


def _while_held(host: Host, members: Members, healthy: Sequence[EtcdMember], acts: Sequence[_Act]) -> None:
    api = _ApiServers(host, node_files.require(host))
    # Waiting for a server that is down would use up the others' pause, so it is found beforehand.
    servers = api.tell(protocol.RELEASE, api.node_state.server_list.control_plane)
    for attempts_left in reversed(range(_ATTEMPTS)):
        began = host.clock.monotonic()
        try:
            api.tell(protocol.HOLD, servers)
            host.clock.in_parallel(members.flush, healthy, len(healthy))
            if host.clock.monotonic() - began <= _LATEST_START or not attempts_left:
                for act in acts:
                    act()
                break
        finally:
            api.tell(protocol.RELEASE, servers)
        host.clock.sleep(HOLD_SECONDS)
    _LOG.info("Writes were held for %.2f s", host.clock.monotonic() - began)


def _healthy(probed: Sequence[EtcdMember]) -> list[EtcdMember]:
    return [each for each in membership.voters(probed) if each.healthy]


def _handover(node: Peer, members: Members, healthy: Sequence[EtcdMember]) -> list[_Act]:
    """There is none without a leader and a follower."""
    leader = next((each for each in healthy if each.leader), None)
    followers = [each for each in healthy if not each.leader]
    if leader is None or not followers:
        return []
    # This host's member is not leaving, and in a round of restarts the youngest has had its turn.
    successor = max(followers, key=lambda each: (each.ip == node.ip, members.started_at(each)))
    return [lambda: members.hand_over(leader, successor)]


def hand_over(host: Host, members: Members, probed: Sequence[EtcdMember]) -> None:
    healthy = _healthy(probed)
    if acts := _handover(node_files.require(host).node, members, healthy):
        _while_held(host, members, healthy, acts)


def _close(host: Host, node: Peer) -> None:
    """etcd ends the calls that are under way as it closes its port. Later ones go to another member."""

    def check() -> None:
        if host.network.is_open(node.ip, layout.ETCD_PORT):
            raise NotYetError("etcd has not closed its port")

    host.systemd.terminate(units.service(units.DATASTORE))
    host.clock.retry(check, NotYetError, HOLD_SECONDS, pause=0.02)


def before_stop(host: Host) -> None:
    """Nothing here may keep etcd from stopping. If it still leads then, it hands over by itself."""
    members = host.etcd.members([layout.LOOPBACK])
    try:
        leads, node_state = members.is_leader(layout.LOOPBACK), node_files.require(host)
        # An API server without a member on its host may be using this one.
        is_used = any(not each.has_etcd for each in node_state.server_list.control_plane)
        healthy = _healthy(members.probed()) if leads or is_used else []
        if len(healthy) > 1:
            handover = _handover(node_state.node, members, healthy) if leads else []
            closing = [lambda: _close(host, node_state.node)] if is_used else []
            _while_held(host, members, healthy, [*handover, *closing])
    except KeelError as error:
        _LOG.warning("Writes may fail as etcd stops: %s", error)
