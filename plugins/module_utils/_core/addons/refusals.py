"""Finds what speaks against the add-ons' variables, before anything is changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from .. import values
from ..inputs.addons import LOAD_BALANCER
from ..inputs.charts import Chart
from ..inputs.pools import Span
from ..model.stored_settings import ClusterSettings
from ..model.survey import InventoryHost
from ..prose import first_few
from . import catalog

_NAME = "keel_load_balancer_addresses"


def _taken(hosts: Sequence[InventoryHost], shared: ClusterSettings) -> dict[str, str]:
    """Maps addresses and ranges to what they are. kube-proxy's mode ipvs gives a device each Service's addresses."""
    known = {ip: f"an address of {each.name}" for host in hosts for each in host.membership.servers for ip in each.ips}
    for host in hosts:
        own = [each.ip for each in host.survey.addresses if each.device != "kube-ipvs0"]
        known.update(dict.fromkeys((*own, *host.stated_ips), f"an address of {host.name}"))
    endpoint = values.host_of(shared.api_endpoint)
    return {
        **known,
        **({endpoint: "keel_api_endpoint"} if values.is_address(endpoint) else {}),
        **({shared.api_vip: "keel_api_vip"} if shared.api_vip else {}),
        **dict.fromkeys(shared.pod_cidr, "keel_pod_cidr"),
        **dict.fromkeys(shared.service_cidr, "keel_service_cidr"),
        **{cidr: "a ServiceCIDR" for host in hosts for cidr in host.membership.service_ranges},
    }


def overlaps(addresses: Sequence[str], taken: Mapping[str, str]) -> Iterator[str]:
    spans = {word: Span.of(word) for word in taken}
    for entry in addresses:
        span = Span.of(entry)
        if found := [f"{word} ({taken[word]})" for word in spans if span.overlaps(spans[word])]:
            yield f"{_NAME} has {entry}, which overlaps {first_few(found, 5)}. Choose addresses that nothing uses."


def addresses(hosts: Sequence[InventoryHost], shared: ClusterSettings) -> Iterator[str]:
    if LOAD_BALANCER not in catalog.chosen(shared):
        return
    if not shared.load_balancer_addresses:
        yield (
            f"The add-on {LOAD_BALANCER} needs {_NAME}. "
            "Set it to free addresses of the nodes' network, such as 192.0.2.240-192.0.2.250."
        )
    for entry in shared.load_balancer_addresses:
        span = Span.of(entry)
        if span.family not in shared.families:
            yield f"{_NAME} has {entry}, and the cluster has no IPv{span.family}. Choose addresses of its family."
        elif span.family == 4 and span.last - span.first < 2 and {span.first % 256, span.last % 256} <= {0, 255}:
            yield f"{_NAME} has {entry}, and no address that ends in .0 or .255 is given out. Choose another."
    yield from overlaps(shared.load_balancer_addresses, _taken(hosts, shared))


def clashes(names: Sequence[str], theirs: Sequence[Chart]) -> Iterator[str]:
    for name in names:
        if any(each.label == catalog.RELEASES[name].label for each in theirs):
            yield (
                f"keel_charts has {catalog.RELEASES[name].label}, which is also the add-on {name}. Take that entry "
                f"out, and put any values of your own in keel_addon_values.{name}: the add-on then takes the release "
                f"over. Or take {name} out of keel_addons."
            )
