"""A ServiceCIDR adds a range for Services to the one that the cluster was founded with."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..model.stored_settings import ClusterSettings

# The API server keeps the object of this name for keel_service_cidr.
_FIRST = "kubernetes"


@dataclass(frozen=True)
class Overlap:
    name: str
    cidr: str
    other: str

    def __str__(self) -> str:
        return f"the range {self.cidr} of the ServiceCIDR {self.name} covers {self.other}, and cuts it off"


def added(objects: Iterable[Mapping[str, Any]]) -> dict[str, tuple[str, ...]]:
    """Maps each added ServiceCIDR's name to its ranges. The API server refuses those that are malformed."""
    found = {}
    for each in objects:
        with contextlib.suppress(KeyError, TypeError, ValueError):
            found[each["metadata"]["name"]] = tuple(str(ipaddress.ip_network(cidr)) for cidr in each["spec"]["cidrs"])
    return {name: cidrs for name, cidrs in found.items() if name != _FIRST}


def covers(cidrs: Iterable[str], other: str) -> bool:
    """`other` is an address or a range."""
    return any(ipaddress.ip_network(each).overlaps(ipaddress.ip_network(other)) for each in cidrs)


def overlaps(
    ranges: Mapping[str, Sequence[str]], shared: ClusterSettings, nodes: Mapping[str, Sequence[str]]
) -> Iterator[Overlap]:
    """Kubernetes checks none of this. Services' ranges may overlap each other."""
    used = {cidr: f"the pods' range {cidr}" for cidr in shared.pod_cidr}
    used.update({shared.api_vip: f"keel_api_vip {shared.api_vip}"} if shared.api_vip else {})
    used.update({ip: f"the address {ip} of {name}" for name, own in nodes.items() for ip in own if ip})
    for name, cidrs in ranges.items():
        for cidr in cidrs:
            if other := next((label for each, label in used.items() if covers([cidr], each)), ""):
                yield Overlap(name, cidr, other)


def ends(cidr: str) -> tuple[str, str]:
    """Returns the first and the last address that a Service can have. A range may enclose an earlier one."""
    network = ipaddress.ip_network(cidr)
    inset = int(network.num_addresses > 2)
    return str(network[inset]), str(network[-1 - inset])
