from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._core import ips, layout, values
from ..._core.components import needs, units
from ..._core.errors import KeelError, refuse_all
from ..._core.model import roles, settings
from ..._core.model.record import Record
from ..._core.model.settings import ClusterSettings, Versions
from ..._core.model.state import Peer
from ..._core.model.survey import Survey
from ..._core.outcome import Change
from ..._core.rules import addresses, runtimes
from ..._host.host import Host
from ..._host.store import programs
from ..executor import Report, Step
from .wanted import Wanted


def new_name(host: Host, wanted: Wanted) -> str:
    if not wanted.roles:
        raise KeelError("This host belongs to no cluster yet. Give its roles, or run site on it.")
    try:
        return values.node_name(wanted.stated.get("node_name") or host.system.hostname())
    except ValueError as error:
        raise KeelError(f"The hostname {error} Or set keel_node_name.") from None


def new_node(
    host: Host, wanted: Wanted, shared: ClusterSettings | None, urls: Sequence[str] = (), servers: Sequence[Peer] = ()
) -> Peer:
    """`shared` is None if the cluster has not been asked."""
    name, stated = new_name(host, wanted), wanted.stated
    named = [each for each in map(values.host_of, urls or wanted.join_urls) if values.is_address(each)]
    listed = [ip for server in servers for ip in server.ips if not ips.of_family(named, ips.family(ip))]
    network = addresses.Network(
        shared.families if shared else (),
        ips.family(servers[0].ip) if servers else 0,
        [*named, *listed],
        stated.get("api_vip", shared.api_vip if shared else ""),
    )
    survey = Survey("", "", "", addresses=host.system.addresses(), routes=host.system.routes())
    return Peer(name, "", wanted.roles).at(addresses.choose(survey, network, wanted.roles, settings.stated_ips(stated)))


def founder(host: Host, wanted: Wanted, urls: Sequence[str] = ()) -> Peer:
    return new_node(host, wanted, settings.overlay(ClusterSettings(), wanted.stated), urls)


def check_prepared(host: Host, node_roles: Sequence[str], versions: Versions, variables: Mapping[str, Any]) -> None:
    runtime = runtimes.of_new_node(programs.whole(host.disk), versions.kubernetes, variables)
    needed = [layout.COMMAND, *(each.path for each in needs.binaries(node_roles, versions, {**variables, **runtime}))]
    missing = [path for path in needed if not host.disk.exists(path)]
    if roles.runs_pods(node_roles) and not runtime and "containerd" in host.packages.absent():
        missing.append("the package containerd")
    if missing:
        containerd = runtime.get("containerd_version") or variables.get("containerd_version")
        refuse_all(
            [
                f"The host lacks {', '.join(missing)}. Run prepare on it with keel_kubernetes_version="
                f"{versions.kubernetes} and keel_etcd_version={versions.etcd}"
                f"{f', and with keel_containerd_version={containerd}' if containerd else ''}."
            ]
        )


def check_prepared_for(host: Host, node: Peer, record: Record, variables: Mapping[str, Any]) -> None:
    """During an upgrade, a server has one version for its kubelet and another for its control plane."""
    check_prepared(host, node.roles, record.versions, variables)
    if node.is_server:
        check_prepared(host, node.roles, replace(record.versions, kubernetes=record.server_version), variables)


def first_changes(verb: str, node: Peer) -> tuple[Change, ...]:
    return Change(verb, f"the cluster as {node.label}"), Change("write", layout.CURRENT)


def expected(host: Host, verb: str, wanted: Wanted, urls: Sequence[str] = ()) -> Step:
    """A blank host has no keys yet to render its files with, and may lack every library."""
    knows_ranges = verb == "found" or "service_cidr" in wanted.stated
    node = founder(host, wanted, urls) if knows_ranges else new_node(host, wanted, None, urls)
    yield from first_changes(verb, node)
    if (kind := host.firewall.kind()) and wanted.stated.get("open_firewall", True):
        yield Change("open", f"the cluster's ports in {kind}")
    for name in units.names(node, settings.overlay(ClusterSettings(), wanted.stated)):
        yield Change("start", units.service(name))
    yield Report({"node_name": node.name, "node_ip": node.ip, "pending": False})
