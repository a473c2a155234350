from __future__ import annotations

import ipaddress
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .. import ips
from ..errors import KeelError
from ..model import roles
from ..model.survey import Address, Survey


@dataclass(frozen=True)
class Network:
    # The families of the cluster's ranges are empty while unknown.
    families: tuple[int, ...] = ()
    # Nodes speak to each other in this family, which is 0 while undecided.
    node_family: int = 0
    # A server's address does not count if the host has it too, as behind a NAT of its own.
    peers: Collection[str] = ()
    vip: str = ""


def _network(address: Address) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network(f"{address.ip}/{address.prefix}", strict=False)


def _routed(survey: Survey, usable: Sequence[Address], destinations: Collection[tuple[str, str]]) -> list[Address]:
    """Returns the first address on the device of each (destination, device) in `destinations`."""
    found = []
    for route in survey.routes:
        if (route.destination, route.device) in destinations:
            local = [each for each in usable if each.device == route.device]
            near = [each for each in local if route.gateway and ipaddress.ip_address(route.gateway) in _network(each)]
            found += (near or local)[:1]
    return list(dict.fromkeys(found))


def _reaching(survey: Survey, usable: Sequence[Address], peers: Collection[str], family: int) -> list[Address]:
    others = [ipaddress.ip_address(peer) for peer in set(peers) - {address.ip for address in survey.addresses}]
    first_in_network = {_network(each): each for each in reversed(usable)}
    neighbours = [each for network, each in first_in_network.items() if any(peer in network for peer in others)]
    routes = [(route.destination, route.device) for route in survey.routes if ips.family(route.destination) == family]
    default = [route for route in routes if route[0].endswith("/0")]
    specific = [
        route
        for route in routes
        if route not in default and any(peer in ipaddress.ip_network(route[0]) for peer in others)
    ]
    return neighbours or _routed(survey, usable, specific) or _routed(survey, usable, default[:1])


def _usable(survey: Survey, network: Network, family: int) -> list[Address]:
    of_family = [each for each in survey.addresses if ips.family(each.ip) == family]
    return [each for each in of_family if each.ip != network.vip and not each.drawback]


def _only(found: Sequence[Address]) -> str:
    if len(found) > 1:
        listed = ", ".join(sorted(address.ip for address in found))
        raise KeelError(f"Each of {listed} could reach the other servers. Choose one with keel_node_ip.")
    return found[0].ip if found else ""


def _one_in_each_network(usable: Sequence[Address]) -> list[Address]:
    """A host often has several IPv6 addresses in one network, and any will do."""
    kept = {_network(each) if ips.family(each.ip) == 6 else each.ip: each for each in reversed(usable)}
    return list(kept.values())


def _lacking(family: int, network: Network, survey: Survey) -> KeelError:
    other = ips.other(family)
    way_out = "Give it one"
    if _usable(survey, network, other):
        way_out += f" or, for a new cluster, put IPv{other} ranges first in keel_pod_cidr and keel_service_cidr"
    lasting = " that is neither link-local nor temporary" if family == 6 else ""
    return KeelError(f"The host has no IPv{family} address{lasting}, and the cluster needs one. {way_out}.")


def _first(survey: Survey, network: Network) -> str:
    possible = (network.node_family, *network.families, *map(ips.family, network.peers))
    family = next(filter(None, possible), 0) or (6 if survey.addresses and not _usable(survey, network, 4) else 4)
    usable = _usable(survey, network, family)
    if not usable:
        raise _lacking(family, network, survey)
    return _only(_reaching(survey, usable, network.peers, family) or _one_in_each_network(usable))


def _second(survey: Survey, network: Network, first: str) -> str:
    """A second address that leads nowhere, as on a bridge for virtual machines, is worse than none."""
    family = ips.other(ips.family(first))
    usable = _usable(survey, network, family) if family in network.families else []
    device = next(address.device for address in survey.addresses if address.ip == first)
    beside = [address for address in usable if address.device == device]
    found = _reaching(survey, usable, network.peers, family) or _one_in_each_network(beside)
    return _only([address for address in found if address in beside] or found)


def _check_stated(survey: Survey, network: Network, stated: Sequence[str]) -> None:
    present = {address.ip: address for address in survey.addresses}
    for ip in stated:
        if ip not in present:
            raise KeelError(
                f"keel_node_ip {ip} is not on this host, which has {', '.join(present) or 'none'}. Correct it."
            )
        if present[ip].drawback == "temporary":
            raise KeelError(f"keel_node_ip {ip} is a temporary address, which the host will give up. Choose another.")
        if network.families and ips.family(ip) not in network.families:
            raise KeelError(
                f"keel_node_ip {ip} is IPv{ips.family(ip)}, and keel_pod_cidr and keel_service_cidr have no such "
                "range. Use an address of their family."
            )
    if stated and network.node_family not in (0, ips.family(stated[0])):
        raise KeelError(
            f"keel_node_ip starts with {stated[0]}, and the nodes speak to each other by IPv{network.node_family}. "
            "Put an address of that family first."
        )


def _check_enough(survey: Survey, network: Network, chosen: Sequence[str], node_roles: Collection[str]) -> None:
    # API servers stand in their Service by their addresses of its family, and pods reach those through their host.
    if network.families and roles.runs_pods(node_roles) and not ips.of_family(chosen, network.families[0]):
        raise _lacking(network.families[0], network, survey)
    if network.vip and roles.has_control_plane(node_roles) and not ips.of_family(chosen, ips.family(network.vip)):
        raise KeelError(
            f"keel_api_vip {network.vip} is IPv{ips.family(network.vip)}, and the node has no such address. "
            "Choose one of the node's family."
        )


def choose(
    survey: Survey, network: Network, node_roles: Collection[str], stated: Sequence[str], earlier: Sequence[str] = ()
) -> tuple[str, ...]:
    """Returns one address, or one of each family. A node keeps the `earlier` addresses that it still has."""
    _check_stated(survey, network, stated)
    kept = [address.ip for address in survey.addresses if address.ip in earlier]
    first = stated[0] if stated else earlier[0] if earlier and earlier[0] in kept else _first(survey, network)
    second = ips.of_family((*stated, *kept), ips.other(ips.family(first)))
    # A node that had one address gets a second only from keel_node_ip.
    if not second and len(earlier) != 1:
        second = _second(survey, network, first)
    chosen = (first, second) if second else (first,)
    _check_enough(survey, network, chosen, node_roles)
    return chosen
