from __future__ import annotations

import ipaddress
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from .. import ips, layout
from ..addons import catalog
from ..components import scraping
from ..inputs.addons import INGRESS, LOAD_BALANCER
from ..model import roles
from ..model.settings import ClusterSettings

UFW, FIREWALLD = "ufw", "firewalld"
# These marks tell our rules from the operator's. In firewalld, rules of this priority come after the operator's.
COMMENT, PRIORITY = "kubekeel", 'priority="9345"'
_VRRP_GROUPS = {4: "224.0.0.18", 6: "ff02::12"}

Rule = tuple[str, ...]


@dataclass(frozen=True)
class Needs:
    roles: tuple[str, ...]
    shared: ClusterSettings
    # The servers' addresses include those of servers that are about to join.
    servers: Collection[str]
    agents: Collection[str] = ()


def _ranges(addresses: Collection[str]) -> list[str]:
    """ufw takes most of a second for each rule, so neighbours share one."""
    collapsed: tuple[ipaddress.IPv4Network | ipaddress.IPv6Network, ...] = (
        *ipaddress.collapse_addresses(ipaddress.IPv4Network(each) for each in addresses if ips.family(each) == 4),
        *ipaddress.collapse_addresses(ipaddress.IPv6Network(each) for each in addresses if ips.family(each) == 6),
    )
    return [str(each.network_address if each.num_addresses == 1 else each) for each in collapsed]


def _vrrp_sources(needs: Needs) -> list[str]:
    vip = needs.shared.api_vip
    if ips.family(vip) == 6:
        # VRRP's packets come from link-local addresses, which no node tells the others.
        return [ips.LINK_LOCAL_6]
    return [each for each in sorted(needs.servers) if vip and ips.family(each) == 4]


def _ports(needs: Needs) -> Iterator[tuple[str, str, str]]:
    """Yields protocol, ports and source. Clients, and hosts that are yet to join, may come from anywhere."""
    servers, shared = sorted(needs.servers), needs.shared
    tunnel_ports = (shared.vxlan_port, shared.wireguard_port) if shared.cni == "builtin" else ()
    if roles.is_server(needs.roles):
        yield "tcp", str(layout.JOIN_PORT), ""
    if roles.has_control_plane(needs.roles):
        yield "tcp", str(layout.API_PORT), ""
        yield from (("vrrp", "", source) for source in _vrrp_sources(needs))
    if roles.has_etcd(needs.roles):
        yield from (("tcp", f"{layout.ETCD_PORT}:{layout.ETCD_PEER_PORT}", source) for source in servers)
    # A pod that asks another node's kubelet or metrics has its own node's address.
    nodes = (*servers, *_ranges(set(needs.agents) - set(servers)))
    for target in scraping.targets(needs.shared):
        yield from (("tcp", str(target.port), source) for source in nodes if target.runs_on(needs.roles))
    for source in nodes if roles.runs_pods(needs.roles) else ():
        yield "tcp", str(layout.KUBELET_PORT), source
        # Both tunnels are in use while the cluster changes from one to the other.
        yield from (("udp", str(port), source) for port in tunnel_ports)
        if LOAD_BALANCER in catalog.chosen(shared):
            yield from ((protocol, str(catalog.MEMBERLIST_PORT), source) for protocol in ("tcp", "udp"))


def _ufw_source(cidr: str) -> str:
    network = ipaddress.ip_network(cidr)
    return f" from {network.network_address if network.num_addresses == 1 else cidr}" if network.prefixlen else ""


def _for_ufw(needs: Needs) -> Iterator[str]:
    """Spells the rules as `ufw show added` prints them."""
    for protocol, ports, source in _ports(needs):
        if protocol == "vrrp":
            yield f"allow from {source} to {_VRRP_GROUPS[ips.family(source)]}"
        else:
            yield f"allow from {source} to any port {ports} proto {protocol}" if source else f"allow {ports}/{protocol}"
    for pods in needs.shared.pod_cidr if roles.runs_pods(needs.roles) else ():
        if INGRESS in catalog.chosen(needs.shared):
            # ufw sees a request to a node's 80 or 443 only as it is forwarded to a pod. firewalld lets that pass.
            yield from (f"route allow to {pods} port {port} proto tcp" for port in catalog.INGRESS_POD_PORTS)
        if needs.shared.cni == "builtin":
            yield from (
                f"{verb} in on {each} from {pods}" for verb in ("allow", "route allow") for each in layout.POD_DEVICES
            )
            access = (each for each in needs.shared.pod_access_from if ips.family(each) == ips.family(pods))
            yield from (f"route allow{_ufw_source(each)} to {pods}" for each in access)
        else:
            yield from (f"allow from {pods}", f"route allow from {pods}")


def _for_firewalld(needs: Needs, zones: Sequence[str]) -> Iterator[Rule]:
    for protocol, ports, source in _ports(needs):
        origin = f' family="ipv{ips.family(source)}" source address="{source}"' if source else ""
        what = (
            f'port port="{ports.replace(":", "-")}" protocol="{protocol}"' if ports else f'protocol value="{protocol}"'
        )
        yield from ((zone, "rich-rule", f"rule {PRIORITY}{origin} {what} accept") for zone in zones)
    if roles.runs_pods(needs.roles) and needs.shared.cni == "builtin":
        yield from (("trusted", "interface", device) for device in layout.POD_DEVICES)
    elif roles.runs_pods(needs.roles):
        yield from (("trusted", "source", pods) for pods in needs.shared.pod_cidr)


def rules(kind: str, needs: Needs, zones: Sequence[str] = ("",)) -> set[Rule]:
    """An empty zone is firewalld's default one."""
    return {tuple(each.split()) for each in _for_ufw(needs)} if kind == UFW else set(_for_firewalld(needs, zones))


def commands(kind: str, changed: Collection[Rule], *, remove: bool = False) -> list[tuple[str, ...]]:
    if kind == UFW and remove:
        return [
            ("ufw", "route", "delete", *rule[1:]) if rule[0] == "route" else ("ufw", "delete", *rule)
            for rule in sorted(changed)
        ]
    if kind == UFW:
        return [("ufw", *rule, "comment", COMMENT) for rule in sorted(changed)]
    grouped: dict[tuple[str, str], list[str]] = {}
    for zone, option, value in sorted(changed):
        grouped.setdefault((zone, option), []).append(f"--{'remove' if remove else 'add'}-{option}={value}")
    # A reload would drop the operator's rules that are not permanent. The running rules are read, so they change last.
    return [
        ("firewall-cmd", *lasting, *([f"--zone={zone}"] if zone else []), *options)
        for (zone, _), options in grouped.items()
        for lasting in (["--permanent"], [])
    ]


def for_operator(kind: str, needs: Needs) -> list[str]:
    return [shlex.join(command) for command in commands(kind, rules(kind, needs))]
