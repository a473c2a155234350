"""Writes a node's tables: it forwards for pods and for what is published, and takes tunnel packets only from nodes."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import ips, layout
from ..model.stored_settings import ClusterSettings
from ..policy import chains
from ..policy.chains import FROM_POD, TO_POD, dropping
from ..policy.rules import Rules
from .addresses import Holder
from .tables import IN_NFT, Chain, Set, Table, braced, quoted
from .tunnels import Tunnel

# A release that lacks these rules empties the tables of this name, and so is not left with stale ones.
NAME = "kubekeel"
BRIDGE_TABLE = f"bridge {NAME}"
# These count what came from a neighbour that may not send it, and what a pod sent under another's address.
OUTSIDE, FORGED = "outside", "forged"
# Docker, libvirt, Podman, LXC and Incus give their bridges such names, and guard the way in themselves.
GUEST_BRIDGES = ("docker*", "br-*", "virbr*", "podman*", "cni-podman*", "lxcbr*", "lxdbr*", "incusbr*")

_PODS, _TUNNELS = quoted(layout.POD_DEVICES), quoted((layout.VXLAN_DEVICE, layout.WIREGUARD_DEVICE))
_BRIDGE = f'"{layout.BRIDGE_DEVICE}"'
# A packet has this mark from our chain to the next one, which is the backstop's.
_JUDGED = 0x1000
# kube-proxy marks what must get the node's address.
_KUBE_MASQUERADE = 0x4000
_DISCOVERY = "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert, mld-listener-report, mld2-listener-report }"
# What a connection's opener sends is judged each time, so a new policy also ends open connections.
_REPLIES = ("ct direction reply accept", "ct state related accept")


@dataclass(frozen=True)
class Forwarding:
    # The host forwards these families for its own reasons.
    routes: tuple[int, ...] = ()
    # These bridges lead to other machines, and not just to the host's own guests.
    uplinks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Facts:
    ip: str
    settings: ClusterSettings
    forwarding: Forwarding = field(default_factory=Forwarding)
    tunnel: Tunnel = field(default_factory=Tunnel)
    rules: Rules | None = None
    holders: Mapping[str, Holder] = field(default_factory=dict)


def _without(mark: int) -> str:
    return f"meta mark set meta mark & {0xFFFFFFFF ^ mark:#x}"


def _ranges(family: int, words: Iterable[str]) -> Set:
    found: Any = [ipaddress.ip_network(each) for each in words if ips.family(each) == family]
    return Set(f"ipv{family}_addr", " ".join(map(str, ipaddress.collapse_addresses(found))), has_ranges=True)


def _arriving(ip: str, pods: str) -> Iterator[str]:
    """This runs before a Service's address is turned into a pod's."""
    yield f"iifname {quoted(('lo', *layout.POD_DEVICES))} accept"
    yield f"{ip} saddr {pods} ct direction original {dropping(OUTSIDE)}"
    yield f"{ip} daddr @inside {ip} saddr != @access {dropping(OUTSIDE)}"


def _tunnel_packets(facts: Facts, ip: str) -> Iterator[str]:
    port = f"udp dport {facts.settings.vxlan_port}"
    if facts.tunnel.is_sealed:
        yield f"{port} {dropping(OUTSIDE)}"
    elif facts.tunnel.ranges:
        yield f"{port} {ip} saddr != @nodes {dropping(OUTSIDE)}"
        yield f"{port} {ip} daddr != {facts.ip} {dropping(OUTSIDE)}"


def _input(facts: Facts, family: int) -> Iterator[str]:
    yield from _tunnel_packets(facts, IN_NFT[family]) if family == ips.family(facts.ip) else ()
    yield f"iifname != {_PODS} accept"
    yield f"meta mark set meta mark | {_JUDGED:#x}"
    yield from (*_REPLIES, *[f"{_DISCOVERY} accept"] * (family == 6))
    yield f"iifname {_BRIDGE} jump {FROM_POD}"


def _forward(facts: Facts, family: int, pods: str) -> Iterator[str]:
    ip = IN_NFT[family]
    # With this node's address, a pod's or a guest's packet would pass for one of the tunnel.
    yield f"udp dport {facts.settings.vxlan_port} {ip} daddr @nodes jump relayed"
    yield f"iifname != {_PODS} oifname != {_PODS} goto others"
    yield f"meta mark set meta mark | {_JUDGED:#x}"
    yield from (*_REPLIES, *[f"iifname {_BRIDGE} oifname {_BRIDGE} {_DISCOVERY} accept"] * (family == 6))
    yield f"iifname {_BRIDGE} jump {FROM_POD}"
    yield f"oifname {_BRIDGE} jump {TO_POD}"
    yield f"iifname {_BRIDGE} accept"
    yield f"iifname {_TUNNELS} oifname {_BRIDGE} accept"
    yield "ct status dnat accept"
    yield f"iifname != {_PODS} {ip} saddr @access {ip} daddr {pods} accept"
    yield dropping(OUTSIDE)


def _bridged(forwarding: Forwarding) -> list[str]:
    """br_netfilter shows the forward chain what merely crosses a bridge, such as a virtual machine's own traffic."""
    return [f'iifname "{each}" oifname "{each}" return' for each in forwarding.uplinks]


def _others(forwarding: Forwarding, family: int) -> Iterator[str]:
    """Kubernetes needs forwarding on, which would make the host a router between all of its networks."""
    if family in forwarding.routes:
        return
    yield from ("ct state established,related accept", "ct status dnat accept", *_bridged(forwarding))
    not_from, not_to = (f"{side} != {quoted(('lo', *forwarding.uplinks))}" for side in ("iifname", "oifname"))
    yield f'meta iifkind "bridge" {not_from} accept'
    yield from (f'oifname "{each}" meta oifkind "bridge" {not_to} accept' for each in GUEST_BRIDGES)
    yield dropping(OUTSIDE)


def _into_tunnel(ip: str, pods: str, own: str) -> Iterator[str]:
    """A peer takes only this node's pod range from WireGuard. Unlike masquerading, this outlives a change of tunnel."""
    for match in (f"{ip} saddr != {pods}", f"meta mark & {_KUBE_MASQUERADE:#x} != 0") if own else ():
        yield f"oifname {_TUNNELS} {match} {_without(_KUBE_MASQUERADE)} snat to {own.partition('/')[0]} fully-random"


def _table(facts: Facts, pods: str) -> Table:
    family, shared = ips.family(pods), facts.settings
    ip, own = IN_NFT[family], ips.of_family(facts.tunnel.ranges, family)
    policy = chains.table(family, facts.rules, facts.holders, facts.tunnel.gateways)
    # Neighbour discovery between pods is multicast, and passes here.
    inside = braced((pods, "ff00::/8", ips.LINK_LOCAL_6) if family == 6 else (pods,))
    ours = {
        "arriving": Chain(list(_arriving(ip, pods)), "type filter hook prerouting priority -150"),
        "input": Chain(list(_input(facts, family)), "type filter hook input priority -5"),
        "forward": Chain(list(_forward(facts, family, pods)), "type filter hook forward priority -5"),
        # IPVS passes a Service's packets on as if the host had sent them.
        "output": Chain(
            [f"oifname {_BRIDGE} ct direction original fib saddr type != local jump {TO_POD}"],
            "type filter hook output priority -5",
        ),
        "relayed": Chain([*_bridged(facts.forwarding), dropping(FORGED)]),
        "others": Chain(list(_others(facts.forwarding, family))),
        "into_tunnel": Chain(list(_into_tunnel(ip, pods, own)), "type nat hook postrouting priority 80"),
        "outbound": Chain(
            [f"{ip} saddr {pods} {ip} daddr != {inside} masquerade fully-random"],
            "type nat hook postrouting priority 110",
        ),
        # While a tunnel's route is missing, the default route would carry the pods' traffic in the clear.
        "leaving": Chain(
            [f"{ip} daddr {pods} oifname != {quoted(('lo', *layout.POD_DEVICES))} drop"],
            "type filter hook postrouting priority 200",
        ),
    }
    # A ServiceCIDR that covers the node by mistake must not lock out the operator who would delete it.
    known = facts.rules.service_ranges if facts.rules else ()
    added = [each for each in known if ipaddress.ip_address(facts.ip) not in ipaddress.ip_network(each)]
    sets = {
        "inside": _ranges(family, (pods, *shared.service_cidr, *added)),
        "access": _ranges(family, shared.pod_access_from),
        "nodes": Set(f"ipv{family}_addr", " ".join(each for each in facts.tunnel.nodes if ips.family(each) == family)),
    }
    return Table({**ours, **policy.chains}, {**sets, **policy.sets}, (*policy.counters, OUTSIDE, FORGED))


def _sent_by(holder: Holder, addresses: Sequence[str]) -> Iterator[str]:
    """A pod may write any packet. It must not pass for another pod, nor draw that pod's traffic."""
    yield f"ether saddr != {holder.mac} {dropping(FORGED)}"
    if address := ips.of_family(addresses, 4):
        yield from (f"ether type ip ip saddr {address} accept", f"ether type arp arp saddr ip {address} accept")
        yield f"ether type {{ ip, arp }} {dropping(FORGED)}"
    if address := ips.of_family(addresses, 6):
        number = f"{int(ipaddress.ip_address(address)):#x}"
        yield f"icmpv6 type nd-neighbor-advert @th,64,128 != {number} drop"
        yield "icmpv6 type { nd-router-advert, nd-redirect } drop"
        yield from (f"ip6 saddr {address} accept", f"ip6 saddr {{ ::, {ips.LINK_LOCAL_6} }} {_DISCOVERY} accept")
        yield f"ip6 saddr != {{ ::, {ips.LINK_LOCAL_6} }} {dropping(FORGED)}"
    yield "drop"


def _sent_to(addresses: Sequence[str]) -> Iterator[str]:
    """The policy was asked about the packet's destination, and a frame for this pod could name any other."""
    yield from (f"{IN_NFT[ips.family(each)]} daddr {each} accept" for each in addresses)
    yield from ("ether type arp accept", f"{_DISCOVERY} accept", "drop")


def _bridge(facts: Facts) -> Table:
    by_holder: dict[Holder, list[str]] = {}
    for address, holder in sorted(facts.holders.items()):
        if holder.port:
            by_holder.setdefault(holder, []).append(address)
    sent = {f"from_{each.port}": Chain(list(_sent_by(each, own))) for each, own in by_holder.items()}
    isolated = {each: own for each, own in by_holder.items() if chains.of_pod(facts.rules, each).ingress}
    taken = {f"to_{each.port}": Chain(list(_sent_to(own))) for each, own in isolated.items()}

    def base(hook: str, side: str, names: Iterable[str]) -> Chain:
        verdicts = [f'"{name.partition("_")[2]}" : goto {name}' for name in names]
        return Chain([f"{side} vmap {braced(verdicts)}"] * bool(verdicts), f"type filter hook {hook} priority -300")

    bases = {"arriving": base("prerouting", "iifname", sent), "crossing": base("forward", "oifname", taken)}
    return Table({**bases, **sent, **taken}, counters=(FORGED,))


def tables(facts: Facts) -> dict[str, Table]:
    by_family = {f"{IN_NFT[ips.family(pods)]} {NAME}": _table(facts, pods) for pods in facts.settings.pod_cidr}
    return {**by_family, BRIDGE_TABLE: _bridge(facts)}


def backstop(families: Iterable[int]) -> str:
    """These tables belong to the process that makes them, so no flush removes them.

    They drop the pods' packets that the other tables have not judged, until those are back.
    """
    unjudged = f"meta mark & {_JUDGED:#x} == 0 drop"
    chain = "chain {0} {{ type filter hook {0} priority -4; {1}; }}"
    hooks = {
        "input": (f"iifname != {_PODS} accept", unjudged, _without(_JUDGED)),
        "forward": (f"iifname != {_PODS} oifname != {_PODS} accept", unjudged, _without(_JUDGED)),
    }
    body = "\n".join(chain.format(hook, "; ".join(rules)) for hook, rules in hooks.items())
    return "".join(f"table {IN_NFT[each]} {NAME}-backstop {{\nflags owner\n{body}\n}}\n" for each in families)
