from __future__ import annotations

import ipaddress
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from .. import ips, layout, values
from ..components import needs
from ..distributions import contents, supported
from ..model import roles
from ..model.settings import ClusterSettings, Versions
from ..model.state import Peer
from ..model.survey import InventoryHost
from . import ephemeral, membership, runtimes
from .topology import about, names

MAX_CLOCK_SKEW = 15 * 60
_WIDEST_ROUTE = {4: 1, 6: 8}
_LEAST_MTU_OF_IPV6 = 1280


def by_host(
    hosts: Sequence[InventoryHost], check: Callable[[InventoryHost], Iterator[str] | Sequence[str]]
) -> list[str]:
    """Returns one line for each problem, however many hosts have it."""
    affected: dict[str, list[InventoryHost]] = {}
    for host in hosts:
        for problem in check(host):
            affected.setdefault(problem, []).append(host)
    return [about(each, f"{names(each)}: {problem}") for problem, each in affected.items()]


def libraries(host: InventoryHost) -> Iterator[str]:
    """A package that is yet to be installed is judged by what is known of it, and tried afterwards."""
    installed, family = host.survey.installed, supported.family_of(host.survey.system)
    unusable = family.unusable if family else {}
    pending = set(supported.to_install(host.survey.system, host.roles, host.given)) - set(installed.packages)
    yield from (unusable[name] for name in sorted(pending) if name in unusable)
    for name, fault in installed.broken.items():
        if name not in pending:
            way_out = "Install it and what it depends on again, and remove any other copy of them, such as pip's."
            yield f"Its Python library {contents.LIBRARIES[name]} ({name}) {fault}. {unusable.get(name, way_out)}"


def system(host: InventoryHost) -> Iterator[str]:
    survey, absent = host.survey, host.survey.installed.absent
    if not host.given.get("install_packages", True):
        wanted = [name for name in needs.packages(host.roles, {**host.given, **runtimes.of(host)}) if name in absent]
        if wanted:
            listed = ", ".join(f"{absent[name]} (Debian's {name})" for name in wanted)
            yield f"keel_install_packages is false, and it lacks {listed}. Install that."
    elif survey.system not in supported.SYSTEMS:
        yield (
            f"It runs {survey.system}, which is not supported. Use one of: {', '.join(supported.SYSTEMS)}. "
            "Or install the packages yourself, and set keel_install_packages to false."
        )
    yield from libraries(host)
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
        way_out = "Run `systemctl disable --now containerd`" if runtime.command == "containerd" else "Remove that"
        yield f"It already runs {runtime}. {way_out} first, or use another host."
    wanted = needs.ports(host.roles)
    for listener in host.survey.listeners:
        if listener.port in wanted:
            yield f"Port {listener.port} is taken by {listener.process}. Stop that process, or use another host."
    try:
        values.node_name(host.node_name)
    except ValueError as error:
        yield f"Its hostname {error} Or set keel_node_name."


def joined(host: InventoryHost) -> Iterator[str]:
    name = host.membership.node.name
    if name != host.node_name:
        yield (
            f"It joined with the name (keel_node_name) {name}, and the inventory now says {host.node_name}. "
            "Put that back, or take the host out with remove_node and let it join again."
        )
    state = host.membership
    if problems := list(runtimes.way_back(host)):
        yield from problems
    elif state.node.runs_pods and roles.runs_pods(host.roles) and not state.damage and host.runtime != state.runtime:
        running = " and ".join(state.runtime.values()) or "the distribution's"
        yield (
            f"keel_containerd_version and keel_runc_version give {' and '.join(host.runtime.values())}, and it runs "
            f"{running}. site never changes versions: run upgrade."
        )


def moves(hosts: Sequence[InventoryHost], servers: Sequence[Peer]) -> Iterator[str]:
    """etcd takes a member's new address only with quorum, which a sole member always has."""
    size = sum(server.has_etcd for server in servers)
    moved = [host for host in hosts if host.membership.node.has_etcd and not host.silence and host.has_lost_address]
    if moved and size > 1 and size - len(moved) < membership.quorum(size):
        yield about(
            moved,
            f"{names(moved)} no longer has the address that it joined with, and etcd has no quorum without it. "
            "Give that back, or run restore with keel_snapshot=survivor, which keeps the data.",
        )


def cluster_name(hosts: Sequence[InventoryHost], name: str) -> list[str]:
    """The message never tells how to confirm: the inventory is more likely wrong about its hosts than its name."""
    others = [host for host in hosts if host.membership.cluster_name and name not in ("", host.membership.cluster_name)]
    if not others:
        return []
    theirs = ", ".join(sorted({host.membership.cluster_name for host in others}))
    text = (
        f"The inventory and the hosts disagree: keel_cluster_name is {name}, and {names(others)} belong(s) to the "
        f"cluster {theirs}. Check which hosts this inventory leads to. A cluster cannot be renamed."
    )
    return [about(others, text)]


def networks(host: InventoryHost, shared: ClusterSettings) -> Iterator[str]:
    for variable, cidrs in (("keel_pod_cidr", shared.pod_cidr), ("keel_service_cidr", shared.service_cidr)):
        for route in host.survey.routes:
            network = ipaddress.ip_network(route.destination)
            # A route this wide stands in for a default route, as with a VPN.
            if network.prefixlen > _WIDEST_ROUTE[network.version] and any(
                network.overlaps(ipaddress.ip_network(cidr)) for cidr in cidrs
            ):
                yield f"{variable} {', '.join(cidrs)} overlaps its route to {network}. Choose another range."


def dns(shared: ClusterSettings) -> Iterator[str]:
    for zone in shared.dns_stub_zones:
        if f".{shared.cluster_domain}".endswith(f".{zone}"):
            yield f"keel_dns_stub_zones has {zone}, which would hide {shared.cluster_domain}. Remove it."


def carrier(host: InventoryHost, node: Peer, shared: ClusterSettings) -> Iterator[str]:
    if node.runs_pods and shared.cni == "builtin" and 6 in shared.families:
        overheads = layout.WIREGUARD_OVERHEAD if shared.pod_encryption else layout.VXLAN_OVERHEAD
        least = _LEAST_MTU_OF_IPV6 + overheads[ips.family(node.ip)]
        for each in host.survey.addresses:
            if each.ip == node.ip and each.mtu < least:
                yield f"The MTU of {each.device} is {each.mtu}, and IPv6 between pods needs {least}. Raise it."


def tunnel_ports(shared: ClusterSettings) -> Iterator[str]:
    if shared.cni == "builtin" and shared.vxlan_port == shared.wireguard_port:
        yield f"keel_vxlan_port and keel_wireguard_port are both {shared.vxlan_port}. Set one to another port."


def vip_family(shared: ClusterSettings) -> Iterator[str]:
    if shared.api_vip and ips.family(shared.api_vip) not in shared.families:
        yield (
            f"keel_api_vip {shared.api_vip} is IPv{ips.family(shared.api_vip)}, and keel_pod_cidr and "
            "keel_service_cidr have no such range. Choose an address of their family."
        )


def ranges(shared: ClusterSettings) -> Iterator[str]:
    if tuple(map(ips.family, shared.pod_cidr)) != shared.families:
        yield (
            f"keel_pod_cidr {', '.join(shared.pod_cidr)} and keel_service_cidr {', '.join(shared.service_cidr)} "
            "differ in their address families. Give both the same families, in the same order."
        )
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
            yield about(each, f"{names(each)} have the same {what}, {word}. Give each its own with {variable}.")


def clocks(hosts: Sequence[InventoryHost]) -> Iterator[str]:
    ordered = sorted(hosts, key=lambda host: host.clock_offset)
    skew = ordered[-1].clock_offset - ordered[0].clock_offset if ordered else 0
    if skew > MAX_CLOCK_SKEW:
        yield about(
            [max(ordered, key=lambda host: abs(host.clock_offset))],
            f"The clock of {ordered[-1].name} is {skew // 60} minutes ahead of that of {ordered[0].name}; "
            f"up to {MAX_CLOCK_SKEW // 60} are tolerated. Set the clocks, as with systemd-timesyncd.",
        )


def versions(running: Versions, settings: Mapping[str, Any], hosts: Sequence[InventoryHost] = ()) -> Iterator[str]:
    wanted = running.overridden(settings)
    for product, current, asked in (
        ("kubernetes", running.kubernetes, wanted.kubernetes),
        ("etcd", running.etcd, wanted.etcd),
    ):
        ahead = [
            host
            for host in hosts
            if host.membership.cluster_name and getattr(host.membership.running, product) == asked
        ]
        if current != asked and ahead:
            yield f"The upgrade to {product} {asked} has reached {names(ahead)}, and is unfinished. Run upgrade again."
        elif current != asked:
            yield (
                f"keel_{product}_version is {asked}, and the cluster runs {current}. site never changes versions: "
                f"run upgrade, or set it to {current}."
            )


def settings_together(hosts: Sequence[InventoryHost], shared: ClusterSettings) -> Iterator[str]:
    yield from by_host(hosts, lambda host: ephemeral.problems(host.roles, host.given))
    services, pods = ",".join(shared.service_cidr), ",".join(shared.pod_cidr)
    fixed = {("apiserver_args", "service-cluster-ip-range"): (services, "keel_service_cidr")}
    if shared.cni == "builtin":
        fixed["controller_manager_args", "cluster-cidr"] = (pods, "keel_pod_cidr")
        fixed["controller_manager_args", "allocate-node-cidrs"] = ("true", "keel_cni")
    for (variable, flag), (value, other) in fixed.items():
        if wrong := [host for host in hosts if host.given.get(variable, {}).get(flag, [value]) != [value]]:
            yield about(wrong, f"keel_{variable} sets --{flag}, which contradicts {other}. Remove it.")


def etcd_warning(hosts: Sequence[InventoryHost]) -> list[str]:
    size = sum(roles.ETCD in host.roles for host in hosts)
    if not size or size % 2:
        return []
    return [f"{size} etcd hosts survive {size // 2 - 1} failure(s), no more than {size - 1} do. Use an odd number."]
