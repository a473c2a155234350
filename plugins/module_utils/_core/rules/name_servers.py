"""CoreDNS must never ask itself, or one look-up becomes thousands."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .. import ips, values
from ..model.stored_settings import ClusterSettings, NodeSettings


def _within(address: str, cidrs: Iterable[str]) -> bool:
    return any(ipaddress.ip_address(address) in ipaddress.ip_network(cidr) for cidr in cidrs)


def address_of(server: str) -> str:
    """Takes ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT, and leaves out the device of a link-local address."""
    address = server if values.is_address(server) else server.rpartition(":")[0]
    return ips.spelt(address.strip("[]").partition("%")[0])


def is_local(server: str) -> bool:
    """In a pod, a local address is the pod itself."""
    address = ipaddress.ip_address(address_of(server))
    return address.is_loopback or address.is_unspecified


def leads_back(server: str, shared: ClusterSettings) -> bool:
    """Any address of the pod range may be given to a pod of CoreDNS."""
    address = address_of(server)
    return is_local(server) or address in shared.dns_ips or _within(address, shared.pod_cidr)


def _told_to_pods(own: NodeSettings, shared: ClusterSettings) -> list[str]:
    """Returns other addresses of the cluster's DNS, such as Kubespray's Service and its cache on each node."""
    in_config = own.kubelet_config.get("clusterDNS")
    words = [
        *(word for each in own.kubelet_args.get("cluster-dns", ()) for word in each.split(",")),
        *(map(str, in_config) if isinstance(in_config, list) else ()),
    ]
    inside = (*shared.service_cidr, "169.254.0.0/16")
    return [address_of(word) for word in words if values.is_address(word) and _within(word, inside)]


def for_pods(servers: Sequence[str], own: NodeSettings, shared: ClusterSettings) -> list[str]:
    told = _told_to_pods(own, shared)
    return [each for each in servers if not leads_back(each, shared) and address_of(each) not in told]


def refusals(shared: ClusterSettings, given: Iterable[Mapping[str, Sequence[str]]]) -> Iterator[str]:
    asked = {
        "keel_dns_upstreams": shared.dns_upstreams,
        "keel_dns_stub_zones": [each for servers in shared.dns_stub_zones.values() for each in servers],
        "keel_dns_servers": [each for host in given for each in host.get("dns_servers", ()) if each != "none"],
    }
    for name, servers in asked.items():
        for server in [each for each in servers if leads_back(each, shared)][:1]:
            yield f"{name} has {server}, where CoreDNS can be, so it would ask itself. Name another server."
