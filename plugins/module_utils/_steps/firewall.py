"""Find a blocked port before anything depends on it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from .._core import awaited, layout
from .._core.errors import RefusedError, UnreachableError, refuse_all
from .._core.model import protocol, tokens
from .._core.model.protocol import Request
from .._core.model.state import Peer, ServerList
from .._core.rules.membership import EtcdMember
from .._host.etcd.datastore import Datastore
from .._host.host import Host
from .._host.remote.join_client import JoinClient
from .._host.store import node_files
from . import executor, fetching
from .node import host_firewall

ETCD_PORTS = (layout.ETCD_PORT, layout.ETCD_PEER_PORT)
_THREADS = 64
# The servers' sync services get this long to open their firewalls. A founder's may not have started yet.
_OPENING_SECONDS = 60


def _filtered(host: Host, targets: Sequence[tuple[Peer, int]]) -> list[tuple[Peer, int]]:
    verdicts = host.clock.in_parallel(
        lambda target: host.network.is_filtered(target[0].ip, target[1]), targets, _THREADS
    )
    return [target for target, filtered in zip(targets, verdicts) if filtered]


def _needed(node: Peer, server: Peer) -> list[int]:
    wanted = {
        layout.JOIN_PORT: True,
        layout.API_PORT: server.has_control_plane,
        layout.ETCD_PORT: server.has_etcd and node.is_server,
        layout.ETCD_PEER_PORT: server.has_etcd and node.has_etcd,
    }
    return [port for port, needed in wanted.items() if needed]


def ask_for_etcd(host: Host, client: JoinClient, node: Peer, token: str, server_list: ServerList) -> None:
    """The servers' firewalls let only servers in. If that keeps this one out, it asks them to expect it, and waits."""
    targets = [(server, layout.ETCD_PORT) for server in server_list.etcd if server.ip != node.ip]
    closed = [each for each in _filtered(host, targets) if host.network.is_open(each[0].ip, layout.JOIN_PORT)]

    def check() -> None:
        if _filtered(host, closed):
            raise UnreachableError("still closed")

    # What stays closed is for the caller to name. An earlier release has no such route.
    with contextlib.suppress(UnreachableError, RefusedError):
        if closed:
            client.ask(protocol.EXPECT, Request(node, node_files.password(host) or tokens.new_secret(), token))
            host.clock.retry(check, UnreachableError, _OPENING_SECONDS, pause=1)


def check_outbound(host: Host, node: Peer, server_list: ServerList) -> None:
    """A server that answers on no port is taken to be down."""
    targets = [
        (server, port) for server in server_list.servers if server.ip != node.ip for port in _needed(node, server)
    ]
    filtered = _filtered(host, targets)
    alive = {server for server, _ in set(targets) - set(filtered)}
    refuse_all(
        [
            f"{node.label} cannot reach port {port} of {server.label}. Open it in the firewall between them."
            for server, port in filtered
            if server in alive
        ]
    )


def _unreached_by(host: Host, member: EtcdMember) -> tuple[int, ...]:
    node_state = node_files.require(host)
    client = replace(fetching.join_client(host, node_state), urls=[layout.url(member.ip, layout.JOIN_PORT)])
    # A member whose join server is down, or of an earlier release, cannot tell.
    with contextlib.suppress(UnreachableError, RefusedError):
        return client.ask(protocol.REACH, Request(node_state.node, node_files.password(host)))[1].unreached
    return ()


def _etcd_problems(host: Host, node: Peer, members: Sequence[EtcdMember]) -> list[str]:
    """Tests both directions. This host's etcd is stopped, so plain sockets stand in for it."""
    problems = []
    with host.network.listening(node.ip, ETCD_PORTS):
        for member in (each for each in members if each.healthy):
            other = f"{member.label} ({member.ip})"
            if not host.network.is_open(member.ip, layout.ETCD_PEER_PORT):
                problems.append(f"{node.label} cannot reach port {layout.ETCD_PEER_PORT} of {other}.")
            problems += [f"{other} cannot reach port {port} of {node.label}." for port in _unreached_by(host, member)]
    return problems


@awaited.during("waiting for the servers' firewalls to let etcd through")
def check_etcd(host: Host, node: Peer, store: Datastore, members: Sequence[EtcdMember]) -> None:
    """A server that has joined a moment ago may not be in this host's firewall yet, nor this one in its."""
    deadline, problems = host.clock.monotonic() + _OPENING_SECONDS, _etcd_problems(host, node, members)
    if problems:
        store.expect(node.ip)
    while problems and host.clock.monotonic() < deadline:
        executor.execute(host_firewall.open_to_servers(host, node_files.require(host), None, store.view()))
        host.clock.sleep(1)
        problems = _etcd_problems(host, node, members)
    refuse_all([f"{problem} No member was added. Open that port in the firewall between them." for problem in problems])


def blocked_kubelets(host: Host, server: Peer, nodes: Sequence[Peer]) -> tuple[str, ...]:
    """Returns only warnings, since pods run all the same."""
    targets = [(node, layout.KUBELET_PORT) for node in nodes] if server.has_control_plane else []
    return tuple(
        f"{server.label} cannot reach port {port} of {node.label}, so kubectl logs and exec fail there. "
        "Open it in the firewall between them."
        for node, port in _filtered(host, targets)[:10]
    )
