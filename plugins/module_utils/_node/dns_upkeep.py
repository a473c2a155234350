"""Keeps look-ups going when a node dies: each node avoids silent pods of CoreDNS, and the servers spread them."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from .._core.rules import dns_detours
from .._core.rules.dns_detours import Pod, Routes
from .._host.host import Host
from .._host.linux import dns_rules
from .._host.remote.kube import Object
from .._host.store.node_files import NodeState
from .._steps.cluster import dns_pods
from . import repairs
from .watch import Watch

_LOG = logging.getLogger(__name__)
_SLICES = "/apis/discovery.k8s.io/v1/namespaces/kube-system/endpointslices"
_SERVICES = "/api/v1/namespaces/kube-system/services"
# What each pod gets from all nodes together.
_PROBES_A_SECOND = 200
_THREADS = 16


class DnsWatch(Watch[Object]):
    def __init__(self) -> None:
        selector = f"{dns_detours.SERVICE_LABEL} in ({','.join(dns_detours.SERVICES)})"
        super().__init__("CoreDNS's pods", _SLICES, labelSelector=selector)
        # They stay as they were last seen while the API is down.
        self.routes: Routes = {}

    def _essence(self, document: Object) -> Object:
        return document

    def _publish(self) -> None:
        routes: dict[str, Sequence[Pod]] = {}
        for name in dns_detours.SERVICES:
            slices = [
                each for each in self._seen.values() if each["metadata"]["labels"][dns_detours.SERVICE_LABEL] == name
            ]
            # This identity may list Services, but not get one.
            for service in self._api.items(_SERVICES, fieldSelector=f"metadata.name={name}") if slices else ():
                routes.update(dns_detours.routes_of(service, slices))
        self.routes = routes


class _Job:
    def __init__(
        self,
        host: Host,
        node_state: Callable[[], NodeState],
        routes: Callable[[], Routes],
        nodes: Callable[[], Collection[str]],
    ) -> None:
        """`nodes` gives the Nodes' names. Each turn ends with its own pause, which is longer in a large cluster."""
        self._host, self._node_state, self._routes, self._nodes = host, node_state, routes, nodes


class Failover(_Job):
    """It needs no API, so it also works when the node that has died was the only server."""

    _applied: Routes | None = None
    _renew_at = 0.0

    def _silent(self, routes: Routes) -> set[Pod]:
        shared = self._node_state().trust.settings
        asked = [pod for pods in routes.values() if shared.kube_proxy and pods[1:] for pod in pods]
        name = f"kubernetes.default.svc.{shared.cluster_domain}"
        answers = self._host.clock.in_parallel(lambda pod: self._host.pod_network.answers(pod, name), asked, _THREADS)
        return {pod for pod, has_answered in zip(asked, answers) if not has_answered}

    def _take(self, detours: Routes, routes: Routes) -> None:
        """Flows are ended only after the rules have changed, or they would come back to the same pod."""
        host, earlier = self._host, self._applied or {}
        host.pod_network.detour(detours, self._node_state().trust.settings.families)
        self._applied, self._renew_at = detours, host.clock.monotonic() + dns_rules.LIFE_SECONDS / 3
        for address in (each for each in routes if detours.get(each) != earlier.get(each)):
            used = detours.get(address, routes[address])
            for pod in {*routes[address], *earlier.get(address, ())} - set(used):
                host.pod_network.leave(address, pod)
            if address in detours:
                repairs.note("dns", f"Only {', '.join(pod.ip for pod in used)} of CoreDNS's pods answer at {address}")
            else:
                _LOG.info("Look-ups at %s go by kube-proxy's rules again", address)

    def turn(self) -> None:
        clock, silent = self._host.clock, self._silent(self._routes())
        # The pods may have changed while they were asked.
        routes = self._routes()
        detours = dns_detours.detours(routes, silent)
        is_due = detours != self._applied or (detours and clock.monotonic() >= self._renew_at)
        if is_due and self._node_state().trust.settings.kube_proxy:
            self._take(detours, routes)
        clock.sleep(max(1, len(self._nodes()) / _PROBES_A_SECOND))


class Spreader(_Job):
    _was_uneven = False

    def _is_uneven(self) -> bool:
        """The watches tell that much, so a cluster whose pods are spread gets no request."""
        spreads = (Counter(pod.node for pod in pods) for pods in self._routes().values())
        counts = ([each[name] for name in self._nodes()] for each in spreads)
        return any(each and max(each) - min(each) > 1 for each in counts)

    def turn(self) -> None:
        is_uneven = self._is_uneven()
        # An adopted CoreDNS is the operator's, so only a playbook that drains nodes anyway moves its pods.
        if (is_uneven or self._was_uneven) and not self._node_state().trust.adoption.shared:
            self._was_uneven = dns_pods.spread(self._host) or is_uneven
        self._host.clock.sleep(5 + len(self._nodes()) / 10)
