"""Keep the cluster's ports open in this host's firewall, to the cluster's own hosts."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from ..._core.rules import openings
from ..._core.rules.openings import Needs, Rule
from ..._host.host import Host
from ..._host.store.node_files import NodeState
from ..executor import Action, Step, change
from .salvage import Salvaged

if TYPE_CHECKING:
    from ..._host.etcd.datastore import View


def _needs(node_state: NodeState, view: View | None = None, nodes: Collection[str] = ()) -> Needs:
    listed = (view.server_list if view else node_state.server_list).servers
    servers = {*(ip for server in listed for ip in server.ips), *(view.expected if view else ())}
    own = set(node_state.node.ips)
    return Needs(node_state.node.roles, node_state.trust.settings, servers - own, set(nodes) - own)


def _difference(host: Host, kind: str, needs: Needs) -> tuple[set[Rule], set[Rule]]:
    listing = host.firewall.listing(kind)
    wanted = openings.rules(kind, needs, listing.zones)
    return wanted - listing.ours - listing.theirs, set(listing.ours - wanted)


def open_to_servers(
    host: Host, node_state: NodeState, settings: Mapping[str, Any] | None, view: View | None = None
) -> Step:
    """Opens what joining needs. The sync service adds the other nodes, and alone removes rules."""
    needs = _needs(node_state, view)
    yield Action(lambda: host.system.send_from(node_state.node.ip, needs.servers))
    may_open = node_state.config.settings.open_firewall if settings is None else settings.get("open_firewall", True)
    kind = host.firewall.kind() if may_open else ""
    if kind and (missing := _difference(host, kind, needs)[0]):
        yield change("open", f"the cluster's ports in {kind}", host.firewall.change, kind, missing, ())


def close(host: Host, found: Salvaged) -> Step:
    yield Action(host.system.forget_source)
    may_close = found.node_state is None or found.node_state.config.settings.open_firewall
    kind = host.firewall.kind() if may_close else ""
    if kind and (ours := host.firewall.listing(kind).ours):
        yield change("close", f"the cluster's ports in {kind}", host.firewall.change, kind, (), ours)


class Follower:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._followed: object = None

    def turn(self, node_state: NodeState, view: View, nodes: Collection[str] | None) -> bool:
        """Returns whether a rule changed. `nodes` are the Nodes' addresses, or None while they are not known."""
        firewall = self._host.firewall
        kind = firewall.kind() if node_state.config.settings.open_firewall else ""
        # A server learns only from etcd who is about to join.
        knows_all = (nodes is not None or not node_state.node.runs_pods) and bool(
            view.revision or not node_state.node.is_server
        )
        needs = _needs(node_state, view, nodes or ())
        self._host.system.send_from(node_state.node.ip, [*needs.servers, *needs.agents])
        position = (kind, needs, knows_all, firewall.stamp() if kind else None)
        if not kind or position == self._followed:
            self._followed = position
            return False
        missing, stale = _difference(self._host, kind, needs)
        stale = stale if knows_all else set()
        firewall.change(kind, missing, stale)
        self._followed = position
        return bool(missing or stale)
