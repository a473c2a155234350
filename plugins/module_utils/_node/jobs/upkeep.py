"""These jobs repair unasked only what is local and harmless."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core import ips, layout
from ..._core.components import units
from ..._core.model.stored_settings import ClusterSettings
from ..._core.rules import backends, service_ranges
from ..._host.host import Host
from ..._steps.network.service_ranges import added_ranges
from ..._steps.node import power_cut
from .job import Job, PodJob, Shared

if TYPE_CHECKING:
    from ..._host.remote.metrics_server import Server

_RANGES_SECONDS = 30


class Watchdog(Job):
    title, pause = "Feeding the watchdog", 10

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared)
        self._feed = host.systemd.watchdog(seconds=30)

    def turn(self) -> None:
        self._feed()


class Connections(Job):
    """Ends the connections to a sick server. On that server itself, this also reaches pods and other clients."""

    title = "Leaving sick servers"

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared)
        self._sick = backends.SickServers()

    def turn(self) -> None:
        host = self._host
        found = backends.parse(host.network.balancer_statistics())
        for backend in self._sick.to_leave(found, host.clock.monotonic()):
            node_state = self._shared.node_state()
            # An etcd host has its own member, and talks to the others only to manage them.
            if backend.proxy == "etcd" and node_state.node.has_etcd:
                continue
            port = layout.ETCD_PORT if backend.proxy == "etcd" else layout.API_PORT
            for server in (each for each in node_state.server_list.servers if each.name == backend.server):
                if ended := host.network.end_connections(server.ip, port):
                    what = f"{server.label} fails its check on port {port}; ended {ended} connection(s)"
                    self._shared.note_repair("connections", what)
        self.pause = backends.pause(found)


class Metrics(Job):
    title, pause, pause_after_error = "Exporting the metrics", 30, 30
    _server: Server | None = None

    def turn(self) -> None:
        node_state = self._shared.node_state()
        if node_state.trust.settings.monitoring:
            # A node without keel_monitoring loads none of this code.
            from ..._steps.node import metrics

            page = metrics.text(self._host, node_state, self._shared.repairs).encode()
            self._server = self._server or self._host.network.serve_metrics(node_state.node.ip)
            self._server.page = page
        elif self._server is not None:
            self._server.close()
            self._server = None


class PodNetwork(PodJob):
    title = "Repairing the pod network"
    _position: object = None
    _added: tuple[str, ...] = ()
    _next_question = 0.0

    def _rules(self, settings: ClusterSettings, may_open: bool) -> None:
        network, note = self._host.pod_network, self._shared.note_repair
        if settings.cni == "builtin" and may_open and network.let_through(settings):
            note("forwarding", "The firewall drops forwarded packets; let those of pods through")
        if settings.kube_proxy and network.proxy_has_lost_its_rules(settings.families):
            note("kube_proxy", "kube-proxy's rules are gone; restarting it")
            self._host.systemd.act("try-restart", [units.service(units.PROXY)])

    def _added_ranges(self) -> tuple[str, ...]:
        """Our pod network's rules bring the ServiceCIDRs. With another, only a host that needs routes asks for them."""
        host, settings = self._host, self._shared.node_state().trust.settings
        if settings.cni == "builtin":
            rules = self._shared.firewall.facts.rules
            return rules.service_ranges if rules else ()
        if host.clock.monotonic() >= self._next_question:
            self._next_question = host.clock.monotonic() + _RANGES_SECONDS
            by_default = {
                ips.family(each.destination) for each in host.system.routes() if each.destination.endswith("/0")
            }
            if set(settings.families) - by_default:
                self._added = added_ranges(host.kube.as_kube_proxy(), self._added)
        return self._added

    def _readdress_pods(self) -> None:
        """A Node that was made anew, or restored, may have another range, and nothing reaches the old one.

        Once is not enough: a pod that is starting at that moment has its old address before it has a process.
        """
        ranges, note = self._shared.tunnels.own_ranges, self._shared.note_repair
        for sandbox, ip in self._host.pod_network.sandboxes_outside(ranges).items() if ranges else ():
            if self._host.containers.end_sandbox(sandbox):
                note("pod_network", f"Restarting the pod at {ip}: this node's range is {', '.join(ranges)}")

    def turn(self) -> None:
        node_state, network, note = self._shared.node_state(), self._host.pod_network, self._shared.note_repair
        settings, may_open = node_state.trust.settings, node_state.config.settings.open_firewall
        if switches := network.switched_off(settings.families):
            note("kernel", f"Switching {', '.join(switches)} on again")
        network.set_switches(settings.families)
        for cidr in (*settings.service_cidr, *self._added_ranges()) if settings.kube_proxy else ():
            is_routed = all(map(self._host.network.has_route, service_ranges.ends(cidr)))
            if not is_routed and network.route_services(node_state.node, cidr):
                note("service_route", f"The host had no route to the Services in {cidr}; added one")
        # Listing the rules takes programs, so it is done only after a change of them or of a setting.
        position = network.rules_generation(), settings, may_open
        if fault := self._shared.tunnels.repair():
            note("pod_network", f"Repairing the pod network: {fault}")
        self._readdress_pods()
        if position[0] is None or position != self._position:
            self._rules(settings, may_open)
        self._position = position


class PowerCut(PodJob):
    title, pause = "Recovering from a power cut", 10

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared)
        self._recovery = power_cut.Recovery(host)

    def turn(self) -> None:
        for done in self._recovery.turn():
            self._shared.note_repair("emptied_files", done)
