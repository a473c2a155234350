"""Choosing the address by which a node reaches, and is reached by, the others."""

from __future__ import annotations

import ipaddress
from collections.abc import Collection, Sequence

from ..errors import KeelError
from ..model.survey import Address, Survey


def _network(address: Address) -> ipaddress.IPv4Network:
    return ipaddress.IPv4Network(f"{address.ip}/{address.prefix}", strict=False)


def _routed(survey: Survey, usable: Sequence[Address], destinations: Collection[tuple[str, str]]) -> list[Address]:
    """The first address on the device of each route in `destinations`, as (destination, device)."""
    found = []
    for route in survey.routes:
        if (route.destination, route.device) in destinations:
            local = [each for each in usable if each.device == route.device]
            near = [each for each in local if route.gateway and ipaddress.ip_address(route.gateway) in _network(each)]
            found += (near or local)[:1]
    return list(dict.fromkeys(found))


def _reaching(survey: Survey, usable: Sequence[Address], peers: Collection[str]) -> list[Address]:
    others = [ipaddress.ip_address(peer) for peer in peers]
    first_in_network = {_network(each): each for each in reversed(usable)}
    neighbours = [each for network, each in first_in_network.items() if any(peer in network for peer in others)]
    specific = [
        (route.destination, route.device)
        for route in survey.routes
        if route.destination != "0.0.0.0/0" and any(peer in ipaddress.ip_network(route.destination) for peer in others)
    ]
    default = [(route.destination, route.device) for route in survey.routes if route.destination == "0.0.0.0/0"]
    return neighbours or _routed(survey, usable, specific) or _routed(survey, usable, default[:1]) or list(usable)


def choose(survey: Survey, wanted: str, peers: Collection[str], vip: str = "") -> str:
    """`peers` are addresses of servers; those that this host has too, as behind a NAT of its own, do not count."""
    local_ips = [address.ip for address in survey.addresses]
    if wanted:
        if wanted not in local_ips:
            raise KeelError(
                f"keel_node_ip {wanted} is not on this host, which has {', '.join(local_ips) or 'none'}. Correct it."
            )
        return wanted
    usable = [address for address in survey.addresses if address.ip != vip]
    if not usable:
        raise KeelError("The host has no IPv4 address, and IPv6 nodes are not yet supported. Give it one.")
    found = sorted(address.ip for address in _reaching(survey, usable, set(peers) - set(local_ips)))
    if len(found) > 1:
        raise KeelError(f"Each of {', '.join(found)} could reach the other servers. Choose one with keel_node_ip.")
    return found[0]
