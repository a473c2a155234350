"""Take nodes out of the cluster, from a server that stays."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..._core import ips, layout
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import roles
from ..._core.model.state import Peer
from ..._core.prose import first_few
from ..._core.rules import evictions, membership
from ..._core.rules.membership import NotYetError
from ..._host.etcd import cluster_lock
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Kube
from .. import fetching, safety
from ..addons import volumes
from ..executor import Report, Step, change, retrying
from ..revocation import nodes as revoking
from . import drain_check, draining, leadership
from .drain_check import Drain


@dataclass(frozen=True)
class NodeToRemove:
    name: str
    aliases: tuple[str, ...] = ()
    # A cluster that does not know an inventory host is no sign of a typing error.
    listed: bool = False
    filled: Collection[str] | None = None


def _resolve(asked: Sequence[NodeToRemove], store: Datastore, view: View, api: Kube) -> dict[Peer, NodeToRemove]:
    known = {each.name: each for each in view.server_list.servers}
    known.update({name: member.node for name, member in store.members().items()})
    found = {}
    for entry in asked:
        name = ips.spelt(entry.name.lower())
        node = known.get(name) or next(
            (each for each in known.values() if {each.name, *each.ips} & {name, *map(ips.spelt, entry.aliases)}), None
        )
        if node is None and any(
            each["metadata"]["name"] == name for each in api.items(kube.NODES, fieldSelector=f"metadata.name={name}")
        ):
            node = Peer(name, "", (roles.WORKER,))
        if node is None and not entry.listed:
            raise KeelError.unchanged(
                f"The cluster has no node {entry.name}.", f"Set keel_nodes to any of: {first_few(sorted(known), 30)}."
            )
        if node is not None:
            found[node] = entry
    return found


def ordered(host: Host, nodes: Sequence[Peer], view: View) -> list[Peer]:
    """Dead members go first. Raises unless etcd keeps its quorum at every step, and an API server stays."""
    names = [node.name for node in nodes]
    members = host.clock.retry(fetching.etcd_members(host, view).probed, NotYetError, 20)
    healthy = {each.peer_url for each in members if each.healthy}
    in_order = sorted(nodes, key=lambda node: node.peer_url in healthy)
    for node in in_order:
        leaving = membership.find(members, node.name, node.peer_url) if node.has_etcd else None
        if leaving is not None:
            membership.check_remove(members, leaving)
            members.remove(leaving)
    if any(node.has_control_plane for node in nodes) and not safety.ready_api_servers(host, view, names):
        raise KeelError.unchanged(
            f"Removing {', '.join(names)} would take away the last API server that is ready.",
            "Add or repair another server first.",
        )
    return in_order


def remove_from_etcd(host: Host, view: View, node: Peer, lock: Lock) -> None:
    members = fetching.etcd_members(host, View(view.record, view.server_list.without(node.name)))

    def attempt() -> None:
        probed = members.probed()
        leaving = membership.find(probed, node.name, node.peer_url)
        if leaving is not None:
            membership.check_remove(probed, leaving)
            lock.check()
            if leaving.leader:
                # A leader that is removed just ends, and the others would wait for an election.
                leadership.hand_over(host, members, probed)
            members.remove(leaving)

    if node.has_etcd:
        host.clock.retry(attempt, (NotYetError, UnreachableError), 30, pause=1)


def _is_alive(host: Host, node: Peer) -> bool:
    if not kube.is_ready(host.kube.node(node.name) or {}):
        return False
    return host.network.is_open(node.ip, layout.KUBELET_PORT) or draining.has_heartbeat(host, node.name)


def drain(host: Host, node: Peer, seconds: int) -> Step:
    if _is_alive(host, node) and (found := host.kube.node(node.name)):
        yield change("drain", node.name, lambda: draining.drain(host, found, seconds, unmanaged=True))


def _require_no_loss(host: Host, found: Mapping[Peer, NodeToRemove], discard: bool) -> Step:
    """What a dead host held is lost already, and must not keep it in the cluster."""
    refused = []
    for node, entry in found.items():
        lost = drain_check.losses(host, Drain(node.name, discard, entry.filled), ends_all=True)
        if lost and entry.filled is None and not _is_alive(host, node):
            yield Report(warnings=[f"Lost with its host, which is down: {line}." for line in lost])
        else:
            refused += lost
    if refused:
        raise evictions.refusal(refused)


def _remove(host: Host, store: Datastore, node: Peer, answered: bool) -> None:
    retry = host.clock.retry
    try:
        with cluster_lock.held(host.clock, store.etcd, f"{node.name} is removed") as lock:
            view = store.view()
            ordered(host, [node], view)
            remove_from_etcd(host, view, node, lock)
            retry(lambda: store.withdraw(node.name), UnreachableError, 30)
            # The Node goes last: a kubelet could register it again, and a rerun finds the node by it.
            retry(lambda: revoking.free(host, store, node, answered=answered), UnreachableError, 30)
            retry(lambda: host.kube.send("DELETE", f"{kube.NODES}/{node.name}"), UnreachableError, 60)
    except KeelError as error:
        raise KeelError(
            f"{error.explanation} {node.name} is not yet removed, but may be drained, with its API server "
            "stopped. Run remove_node again or, to put it back in service, site."
        ) from None


def run(host: Host, asked: Sequence[NodeToRemove], seconds: int, *, drain_only: bool, discard: bool) -> Step:
    with fetching.cluster(host) as (node_state, store, view):
        found = host.clock.retry(lambda: _resolve(asked, store, view, host.kube), UnreachableError, 30)
        nodes = ordered(host, list(found), view)
        if node_state.node in nodes:
            raise KeelError.unchanged("A server cannot remove itself.", "Bring up a server that is to stay.")
        yield from retrying(host.clock, lambda: _require_no_loss(host, found, discard), UnreachableError, 30)
        for node in nodes:
            if drain_only:
                yield from retrying(host.clock, functools.partial(drain, host, node, seconds), UnreachableError, 30)
            else:
                answered = found[node].filled is not None
                yield change("remove", f"{node.name} from the cluster", _remove, host, store, node, answered)
        yield Report(warnings=[] if drain_only else revoking.shortcomings(store, view, nodes))
    yield Report(warnings=[] if drain_only else volumes.left_behind(host.kube, [node.name for node in nodes]))
    yield Report({"nodes": [node.name for node in nodes]})
