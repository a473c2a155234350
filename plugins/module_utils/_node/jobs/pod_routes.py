"""Keeps the routes to other nodes' pods. One job reports the Nodes, and another asks for repairs."""

from __future__ import annotations

import threading
from collections.abc import Mapping

from ..._core import ips
from ..._core.model.settings import ClusterSettings
from ..._host.host import Host
from ..._host.store.node_files import NodeState

# A Node's pod ranges or its first address may still be missing.
Route = tuple[tuple[str, ...], str]


class PodRoutes:
    def __init__(self, host: Host, node_state: NodeState) -> None:
        self._network, self._node, self._settings = host.pod_network, node_state.node, node_state.trust.settings
        self._applied: dict[str, str] = {}
        self._wanted: dict[str, str] = {}
        self._writing = threading.Lock()
        # This is empty until this node has ranges on the built-in network.
        self.own_ranges: tuple[str, ...] = ()

    def follow(self, nodes: Mapping[str, Route]) -> None:
        own_ranges, family = nodes.get(self._node.name, ((), ""))[0], ips.family(self._node.ip)
        if self._settings.cni != "builtin" or not own_ranges:
            return
        with self._writing:
            self._wanted = {
                cidr: ip
                for name, (cidrs, ip) in nodes.items()
                for cidr in cidrs
                if ip and ips.family(ip) == family and name != self._node.name
            }
            if own_ranges != self.own_ranges:
                self.own_ranges = own_ranges
                self._bring_up()
            elif self._wanted != self._applied:
                self._apply()

    def _apply(self) -> None:
        added = {cidr: ip for cidr, ip in self._wanted.items() if self._applied.get(cidr) != ip}
        self._network.route(added, self._network.routed() - set(self._wanted))
        self._applied = self._wanted

    def _bring_up(self) -> None:
        self._applied = {}
        self._network.bring_up(self._node.ip, self.own_ranges, self._settings)
        self._apply()

    def _fault(self, *, rules_too: bool) -> str:
        if fault := self._network.device_fault():
            return fault
        if self._network.lacks_addresses(self.own_ranges):
            return "addresses are missing"
        if self._applied != self._wanted or self._network.unreached(self._wanted):
            return "routes are missing"
        return "its rules are gone" if rules_too and not self._network.masquerades(self._settings.families) else ""

    def repair(self, settings: ClusterSettings, *, rules_too: bool) -> str:
        """Goes by the Nodes as they were last seen, and returns what was wrong, for the log."""
        with self._writing:
            has_moved, self._settings = settings.vxlan_port != self._settings.vxlan_port, settings
            if not self.own_ranges:
                return ""
            fault = "its port has changed" if has_moved else self._fault(rules_too=rules_too)
            if fault:
                self._bring_up()
            return fault
