"""Follows the cluster's Nodes with one watch, and keeps the pod routes in step."""

from __future__ import annotations

import threading

from .._core import ips, values
from .._core.model.settings import ClusterSettings
from .._core.model.state import Peer
from .._host.linux import pod_network
from .._host.remote import kube
from .._host.remote.kube import Object
from . import repairs
from .watch import Watch

Route = tuple[tuple[str, ...], str]


def _route(node: Object) -> Route:
    """Its pod ranges and its first address, either of which may be missing yet."""
    addresses = [
        each["address"] for each in node.get("status", {}).get("addresses", []) if each["type"] == "InternalIP"
    ]
    # A kubelet writes its own status, and this ends up in a command.
    usable = [ips.spelt(address) for address in addresses if values.is_address(address) and "%" not in address]
    return tuple(node["spec"].get("podCIDRs", ())), usable[0] if usable else ""


class NodeWatch(Watch[Route]):
    def __init__(self, node: Peer, shared: ClusterSettings) -> None:
        super().__init__("the Nodes", kube.NODES)
        self._node, self._shared = node, shared
        self._applied: dict[str, str] = {}
        self._wanted: dict[str, str] = {}
        self._writing = threading.Lock()
        # Empty until this node has some on the built-in network.
        self.own_ranges: tuple[str, ...] = ()
        # By name. None until the first list has come.
        self.addresses: dict[str, str] | None = None

    def _essence(self, document: Object) -> Route:
        return _route(document)

    def _publish(self) -> None:
        self.addresses = {name: ip for name, (_, ip) in self._seen.items()}
        own_ranges, family = self._seen.get(self._node.name, ((), ""))[0], ips.family(self._node.ip)
        if self._shared.cni != "builtin" or not own_ranges:
            return
        with self._writing:
            self._wanted = {
                cidr: ip
                for name, (cidrs, ip) in self._seen.items()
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
        pod_network.route(added, pod_network.routed() - set(self._wanted))
        self._applied = self._wanted

    def _bring_up(self) -> None:
        self._applied = {}
        pod_network.bring_up(self._node.ip, self.own_ranges, self._shared)
        self._apply()

    def repair(self, shared: ClusterSettings, *, rules_too: bool) -> None:
        """From the Nodes as they were last seen. Another thread calls it."""
        with self._writing:
            has_moved, self._shared = shared.vxlan_port != self._shared.vxlan_port, shared
            if not self.own_ranges:
                return
            fault = "its port has changed" if has_moved else pod_network.device_fault()
            if not fault and pod_network.lacks_addresses(self.own_ranges):
                fault = "addresses are missing"
            if not fault and (self._applied != self._wanted or pod_network.unreached(self._wanted)):
                fault = "routes are missing"
            if not fault and rules_too and not pod_network.masquerades(shared.families):
                fault = "its rules are gone"
            if fault:
                repairs.note("pod_network", f"Repairing the pod network: {fault}")
                self._bring_up()
