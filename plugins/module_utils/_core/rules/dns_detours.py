"""A node sends look-ups past a pod of CoreDNS that does not answer.

Kubernetes takes most of a minute to drop a dead node's pods from a Service, and never does while the API is down.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import ips, values

Object = dict[str, Any]

PORT = 53
# Kubespray's Service has the second name.
SERVICES = ("kube-dns", "coredns")
SERVICE_LABEL = "kubernetes.io/service-name"


@dataclass(frozen=True, order=True)
class Pod:
    ip: str
    node: str
    udp_port: int
    # The port is 0 if the Service has none for TCP.
    tcp_port: int


Routes = Mapping[str, Sequence[Pod]]


def _pods_in(service: Object, endpoint_slice: Object) -> list[Pod]:
    names = {each.get("name", "") for each in service["spec"]["ports"] if each["port"] == PORT}
    listed = (each for each in endpoint_slice.get("ports") or () if each.get("name", "") in names)
    ports = {each["protocol"]: int(each.get("port") or 0) for each in listed}
    return [
        Pod(ips.spelt(each["addresses"][0]), each.get("nodeName", ""), ports["UDP"], ports.get("TCP", 0))
        for each in endpoint_slice.get("endpoints") or ()
        # The address ends up in a rule.
        if ports.get("UDP")
        and each.get("conditions", {}).get("ready", True)
        and values.is_address(each["addresses"][0])
        and "%" not in each["addresses"][0]
    ]


def routes_of(service: Object, endpoint_slices: Iterable[Object]) -> Routes:
    """Only ready pods count, as for kube-proxy."""
    addresses = [each for each in service["spec"].get("clusterIPs", ()) if values.is_address(each)]
    pods = {pod for each in endpoint_slices for pod in _pods_in(service, each)} if addresses else ()
    return {ip: sorted(pod for pod in pods if ips.family(pod.ip) == ips.family(ip)) for ip in addresses}


def detours(routes: Routes, silent: Collection[Pod]) -> Routes:
    """Where no pod answers, the fault is more likely this node's, and kube-proxy's rules are left to apply."""
    answering = {ip: [pod for pod in pods if pod not in silent] for ip, pods in routes.items()}
    return {ip: pods for ip, pods in answering.items() if 0 < len(pods) < len(routes[ip])}
