"""Everything that can be known to go wrong before the first change."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import values
from ..components import needs
from ..distributions import supported
from ..model import roles
from ..model.settings import ClusterSettings, Versions
from ..model.survey import InventoryHost
from .topology import names

MAX_CLOCK_SKEW = 15 * 60


def by_host(
    hosts: Sequence[InventoryHost], check: Callable[[InventoryHost], Iterator[str] | Sequence[str]]
) -> list[str]:
    """One line for each problem, however many hosts have it."""
    affected: dict[str, list[InventoryHost]] = {}
    for host in hosts:
        for problem in check(host):
            affected.setdefault(problem, []).append(host)
    return [f"{names(each)}: {problem}" for problem, each in affected.items()]


def system(host: InventoryHost) -> Iterator[str]:
    survey = host.survey
    if survey.system not in supported.SYSTEMS:
        yield f"It runs {survey.system}, which is not supported. Use one of: {', '.join(supported.SYSTEMS)}."
    if survey.architecture not in needs.ARCHITECTURES:
        yield f"Its architecture {survey.architecture} is not supported. Use amd64 or arm64."
    if not survey.has_systemd:
        yield "It was not booted with systemd. Use a host that is."


def token(host: InventoryHost) -> Iterator[str]:
    if host.membership.wrong_token:
        yield (
            "keel_token differs from the cluster's token. Set it to the cluster's, or leave it unset. "
            "To replace the token, run rotate_token with keel_new_token."
        )


def blank(host: InventoryHost) -> Iterator[str]:
    for runtime in host.survey.rivals:
        yield f"It already runs {runtime}. Remove that first, or use another host."
    wanted = needs.ports(host.roles)
    for listener in host.survey.listeners:
        if listener.port in wanted:
            yield f"Port {listener.port} is taken by {listener.process}. Stop that process, or use another host."
    try:
        values.node_name(host.node_name)
    except ValueError as error:
        yield f"Its hostname {error} Or set keel_node_name."


def joined(host: InventoryHost, ip: str) -> Iterator[str]:
    """`ip` is the address that it is to have, which only a restore changes."""
    node = host.membership.node
    is_only_member = node.has_etcd and sum(each.has_etcd for each in host.membership.servers) == 1
    way_out = (
        "run restore with keel_snapshot=survivor, which keeps its data"
        if is_only_member and host.has_lost_address
        else "run snapshot, and restore that"
        if is_only_member
        else "take the host out with remove_node and let it join again"
    )
    if ip not in [address.ip for address in host.survey.addresses]:
        yield f"It joined with the address {node.ip}, which it no longer has. Give it back, or {way_out}."
    elif host.given.get("node_ip", ip) != ip:
        yield (
            f"It joined with the address (keel_node_ip) {ip}, and the inventory now says {host.given['node_ip']}. "
            f"Put that back, or {way_out}."
        )
    for what, current, wanted in (
        ("name (keel_node_name)", node.name, host.node_name),
        ("roles", ", ".join(node.roles), ", ".join(host.roles)),
    ):
        if current != wanted:
            yield (
                f"It joined with the {what} {current}, and the inventory now says {wanted}. "
                "Put that back, or take the host out with remove_node and let it join again."
            )


def cluster_name(hosts: Sequence[InventoryHost], name: str) -> list[str]:
    """It never tells how to confirm: the inventory is more likely wrong about its hosts than about its name."""
    others = [host for host in hosts if host.joined and name not in ("", host.membership.cluster_name)]
    if not others:
        return []
    theirs = ", ".join(sorted({host.membership.cluster_name for host in others}))
    return [
        f"The inventory and the hosts disagree: keel_cluster_name is {name}, and {names(others)} belong(s) to the "
        f"cluster {theirs}. Check which hosts this inventory leads to. A cluster cannot be renamed."
    ]


def networks(host: InventoryHost, shared: ClusterSettings) -> Iterator[str]:
    for variable, cidrs in (("keel_pod_cidr", shared.pod_cidr), ("keel_service_cidr", shared.service_cidr)):
        for route in host.survey.routes:
            network = ipaddress.ip_network(route.destination)
            # A route this wide stands in for a default route, as with a VPN.
            if network.prefixlen > 1 and any(network.overlaps(ipaddress.ip_network(cidr)) for cidr in cidrs):
                yield f"{variable} {', '.join(cidrs)} overlaps its route to {network}. Choose another range."


def ranges(shared: ClusterSettings) -> Iterator[str]:
    for pods in shared.pod_cidr:
        for services in shared.service_cidr:
            if ipaddress.ip_network(pods).overlaps(ipaddress.ip_network(services)):
                yield f"keel_pod_cidr {pods} overlaps keel_service_cidr {services}. Choose separate ranges."


def duplicates(
    hosts: Sequence[InventoryHost], what: str, variable: str, of: Callable[[InventoryHost], str]
) -> Iterator[str]:
    holders: dict[str, list[InventoryHost]] = {}
    for host in hosts:
        holders.setdefault(of(host), []).append(host)
    for word, each in holders.items():
        if word and len(each) > 1:
            yield f"{names(each)} have the same {what}, {word}. Give each its own with {variable}."


def clocks(hosts: Sequence[InventoryHost]) -> Iterator[str]:
    ordered = sorted(hosts, key=lambda host: host.clock_offset)
    skew = ordered[-1].clock_offset - ordered[0].clock_offset if ordered else 0
    if skew > MAX_CLOCK_SKEW:
        yield (
            f"The clock of {ordered[-1].name} is {skew // 60} minutes ahead of that of {ordered[0].name}; "
            f"up to {MAX_CLOCK_SKEW // 60} are tolerated. Set the clocks, as with systemd-timesyncd."
        )


def versions(running: Versions, settings: Mapping[str, Any]) -> Iterator[str]:
    wanted = running.overridden(settings)
    for product, current, asked in (
        ("kubernetes", running.kubernetes, wanted.kubernetes),
        ("etcd", running.etcd, wanted.etcd),
    ):
        if current != asked:
            yield (
                f"keel_{product}_version is {asked}, and the cluster runs {current}. site never changes versions: "
                f"run upgrade, or set it to {current}."
            )


def etcd_warning(hosts: Sequence[InventoryHost]) -> list[str]:
    size = sum(roles.ETCD in host.roles for host in hosts)
    if not size or size % 2:
        return []
    return [f"{size} etcd hosts survive {size // 2 - 1} failure(s), no more than {size - 1} do. Use an odd number."]
