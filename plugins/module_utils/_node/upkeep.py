"""What the sync service repairs unasked, because that is local and harmless. None of it needs the cluster."""

from __future__ import annotations

from collections.abc import Callable

from .._core import ips, layout
from .._core.components import units
from .._core.rules import backends
from .._host.host import Host
from .._host.linux import forwarding, kernel, kube_proxy, pod_network
from .._host.store.node_files import NodeState
from . import repairs
from .node_watch import NodeWatch


class Connections:
    """Ends those to a sick server. On that server itself, this also reaches pods and other clients."""

    def __init__(self, host: Host, node_state: Callable[[], NodeState]) -> None:
        self._host, self._node_state, self._sick = host, node_state, backends.SickServers()

    def turn(self) -> None:
        """It ends with its own pause."""
        host = self._host
        found = backends.parse(host.network.balancer_statistics())
        for backend in self._sick.to_leave(found, host.clock.monotonic()):
            node_state = self._node_state()
            # An etcd host has its own member, and talks to the others only to manage them.
            if backend.proxy == "etcd" and node_state.node.has_etcd:
                continue
            port = layout.ETCD_PORT if backend.proxy == "etcd" else layout.API_PORT
            for server in (each for each in node_state.server_list.servers if each.name == backend.server):
                if ended := host.network.end_connections(server.ip, port):
                    repairs.note(
                        "connections", f"{server.label} fails its check on port {port}; ended {ended} connection(s)"
                    )
        host.clock.sleep(backends.pause(found))


class PodNetwork:
    def __init__(self, host: Host, node_state: Callable[[], NodeState], watch: NodeWatch) -> None:
        self._host, self._node_state, self._watch = host, node_state, watch
        self._generation: bytes | None = None

    def _rules(self) -> None:
        shared, may_open = self._node_state().trust.settings, self._node_state().config.settings.open_firewall
        if shared.cni == "builtin" and may_open and forwarding.let_through(shared.pod_cidr):
            repairs.note("forwarding", "The firewall drops forwarded packets; let those of pods through")
        if shared.kube_proxy and kube_proxy.has_lost_its_rules(shared.families):
            repairs.note("kube_proxy", "kube-proxy's rules are gone; restarting it")
            self._host.systemd.act("try-restart", [units.service(units.PROXY)])

    def _readdress_pods(self) -> None:
        """A Node that was made anew, or restored, may have another range, and nothing reaches the old one.

        Once is not enough: a pod that is starting at that moment has its old address before it has a process.
        """
        ranges = self._watch.own_ranges
        if not ranges:
            return
        for sandbox, ip in pod_network.sandboxes_outside(ranges).items():
            if self._host.containers.end_sandbox(sandbox):
                repairs.note("pod_network", f"Restarting the pod at {ip}: this node's range is {', '.join(ranges)}")

    def turn(self) -> None:
        node, shared = self._node_state().node, self._node_state().trust.settings
        if switches := kernel.switched_off(shared.families):
            repairs.note("kernel", f"Switching {', '.join(switches)} on again")
        kernel.set_switches(shared.families)
        for cidr in shared.service_cidr if shared.kube_proxy else ():
            if not self._host.network.has_route(ips.nth(cidr, 1)) and pod_network.route_services(node, cidr):
                repairs.note("service_route", f"The host had no route to the Services in {cidr}; added one")
        # Listing the rules takes programs, so it is done only after a change.
        generation = forwarding.generation()
        has_changed = generation is None or generation != self._generation
        self._watch.repair(shared, rules_too=has_changed)
        self._readdress_pods()
        if has_changed:
            self._rules()
        self._generation = generation
