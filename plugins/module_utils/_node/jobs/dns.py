"""Keeps look-ups going when a node dies: each node avoids silent pods of CoreDNS, and the servers spread them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..._core.model.state import Peer
from ..._core.model.stored_settings import ClusterSettings
from ..._core.rules import dns_detours, pace
from ..._core.rules.dns_detours import Pod, Routes
from ..._host.host import Host
from ..._host.linux import dns_rules
from ..._host.remote.kube import Object
from ..._steps.cluster import dns_pods
from ..._steps.node import pod_resolvers
from .job import LOG, Job, PodJob, Shared
from .watch import Watch

_SLICES = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
_SERVICES = "/api/v1/namespaces/kube-system/services"
_THREADS = 16
# kube-proxy has dropped a stopping pod by then, and CoreDNS answers for 5 s.
_LEAVE_SECONDS = 2.5


class Resolvers(PodJob):
    title, pause, pause_after_error = "Listing the pods' name servers", 1, 30

    def turn(self) -> None:
        pod_resolvers.refresh(self._host, self._shared.node_state())


class Endpoints(Watch[Object]):
    title = "Following CoreDNS's pods"

    def __init__(self, host: Host, shared: Shared) -> None:
        selector = f"{dns_detours.SERVICE_LABEL} in ({','.join(dns_detours.SERVICES)})"
        super().__init__(host, shared, _SLICES, labelSelector=selector)

    def _essence(self, document: Object) -> Object:
        return document

    def _publish(self) -> None:
        routes: dict[str, Sequence[Pod]] = {}
        for name in dns_detours.SERVICES:
            seen = self._mirror.by_key.values()
            slices = [each for each in seen if each["metadata"]["labels"][dns_detours.SERVICE_LABEL] == name]
            # This identity may list Services, but not get one.
            for service in self._api.items(_SERVICES, fieldSelector=f"metadata.name={name}") if slices else ():
                routes.update(dns_detours.routes_of(service, slices))
        self._shared.dns_routes = routes


class Failover(PodJob):
    """Failover needs no API, so it also works when the only server has died."""

    title = "Avoiding silent pods of CoreDNS"
    _applied: Routes | None = None
    _renew_at = 0.0

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared)
        self._last_listed: dict[tuple[str, Pod], float] = {}

    def _leave_stopping(self, routes: Routes) -> None:
        """kube-proxy ends a pod's flows only once it is dead. Until then, a reused source port leads there."""
        now = self._host.clock.monotonic()
        self._last_listed.update(((address, pod), now) for address, pods in routes.items() for pod in pods)
        for flows in [each for each, moment in self._last_listed.items() if now >= moment + _LEAVE_SECONDS]:
            self._host.pod_network.leave(*flows)
            del self._last_listed[flows]

    def _silent(self, routes: Routes, settings: ClusterSettings) -> set[Pod]:
        asked = [pod for pods in routes.values() if pods[1:] for pod in pods]
        name = f"kubernetes.default.svc.{settings.cluster_domain}"
        answers = self._host.clock.in_parallel(lambda pod: self._host.pod_network.answers(pod, name), asked, _THREADS)
        return {pod for pod, has_answered in zip(asked, answers) if not has_answered}

    def _take(self, detours: Routes, routes: Routes, settings: ClusterSettings) -> None:
        """Flows are ended only after the rules have changed, or they would come back to the same pod."""
        host, earlier = self._host, self._applied or {}
        host.pod_network.detour(detours, settings.families)
        self._applied, self._renew_at = detours, host.clock.monotonic() + dns_rules.LIFE_SECONDS / 3
        for address in (each for each in routes if detours.get(each) != earlier.get(each)):
            used = detours.get(address, routes[address])
            for pod in {*routes[address], *earlier.get(address, ())} - set(used):
                host.pod_network.leave(address, pod)
            if address in detours:
                answering = ", ".join(pod.ip for pod in used)
                self._shared.note_repair("dns", f"Only {answering} of CoreDNS's pods answer at {address}")
            else:
                LOG.info("Look-ups at %s go by kube-proxy's rules again", address)

    def turn(self) -> None:
        settings = self._shared.node_state().trust.settings
        if settings.kube_proxy:
            silent = self._silent(self._shared.dns_routes, settings)
            # The pods may have changed while they were asked.
            routes = self._shared.dns_routes
            detours = dns_detours.detours(routes, silent)
            if detours != self._applied or (detours and self._host.clock.monotonic() >= self._renew_at):
                self._take(detours, routes, settings)
            self._leave_stopping(routes)
        self.pause = pace.dns_probe(len(self._shared.nodes or ()))


class Spreader(Job):
    title = "Spreading CoreDNS's pods"
    _was_uneven = False

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.runs_pods and node.has_control_plane

    def _is_uneven(self) -> bool:
        """Asks only the watches, so a cluster whose pods are spread gets no request."""
        spreads = (Counter(pod.node for pod in pods) for pods in self._shared.dns_routes.values())
        counts = ([each[name] for name in self._shared.nodes or ()] for each in spreads)
        return any(each and max(each) - min(each) > 1 for each in counts)

    def turn(self) -> None:
        is_uneven = self._is_uneven()
        # A foreign CoreDNS is the operator's, so only a playbook that drains nodes anyway moves its pods.
        if (is_uneven or self._was_uneven) and not self._shared.node_state().trust.carried.is_foreign:
            self._was_uneven = dns_pods.spread(self._host) or is_uneven
        self.pause = 5 + len(self._shared.nodes or ()) / 10
