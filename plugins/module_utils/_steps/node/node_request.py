"""What founding and joining are asked to make of a host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core import ips, layout, values
from ..._core.components import needs, units
from ..._core.errors import KeelError, refuse_all
from ..._core.inputs import table
from ..._core.model import settings, state
from ..._core.model.settings import ClusterSettings, Versions
from ..._core.model.state import Peer
from ..._core.model.survey import Survey
from ..._core.outcome import Change
from ..._core.rules import addresses
from ..._host.host import Host
from ..._host.remote import s3
from ..executor import Report, Step


@dataclass(frozen=True)
class Upgrade:
    # `etcd`, `control_plane` or `kubelet`.
    component: str
    version: str
    # With `kubelet`: the variables of containerd's and runc's versions and the pause image, which then move too.
    runtime: dict[str, Any] | None = None


@dataclass(frozen=True)
class NodeRequest:
    # Normalised. None keeps those that the node has saved.
    settings: dict[str, Any] | None = field(default=None, repr=False)
    roles: tuple[str, ...] = ()
    s3_keys: s3.Keys = field(default_factory=s3.Keys)
    # The node package of the release that renders the files. By default, the installed one.
    package: str = ""

    # For getting into the cluster.
    urls: tuple[str, ...] = ()
    token: str = field(default="", repr=False)
    pin: str = ""
    origin: str = state.JOINED
    # A node of an earlier epoch than this enrols again.
    epoch: int = 0

    # For a node that is in. Shared settings that `settings` leaves out return to their defaults.
    exclusive: bool = False
    # A server of the same run saves the shared settings first.
    follows_server: bool = False
    # Report `pending` instead of restarting a running service.
    defer: bool = False
    renew: bool = False
    # It takes the roles and the address that are asked for.
    follow: bool = False
    drain_seconds: int = table.default("drain_timeout")
    drain_discard: bool = False
    health_seconds: int = table.default("health_timeout")
    upgrade: Upgrade | None = None
    # The variables that stand for what kubeadm has on this host.
    adopted: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def stated(self) -> dict[str, Any]:
        return self.settings or {}

    @property
    def admits(self) -> bool:
        """Only a caller that says what the host is to be, or holds a token, may give it a place in the cluster."""
        return self.settings is not None or bool(self.token)

    @property
    def all_urls(self) -> tuple[str, ...]:
        return (*self.urls, *self.stated.get("join_url", ()))


def new_name(host: Host, request: NodeRequest) -> str:
    if not request.roles:
        raise KeelError("This host belongs to no cluster yet. Give its roles, or run site on it.")
    try:
        return values.node_name(request.stated.get("node_name") or host.system.hostname())
    except ValueError as error:
        raise KeelError(f"The hostname {error} Or set keel_node_name.") from None


def new_node(host: Host, request: NodeRequest, shared: ClusterSettings | None, servers: Sequence[Peer] = ()) -> Peer:
    """`shared` is None if the cluster has not been asked."""
    name, stated = new_name(host, request), request.stated
    named = [each for each in map(values.host_of, request.all_urls) if values.is_address(each)]
    listed = [ip for server in servers for ip in server.ips if not ips.of_family(named, ips.family(ip))]
    network = addresses.Network(
        shared.families if shared else (),
        ips.family(servers[0].ip) if servers else 0,
        [*named, *listed],
        stated.get("api_vip", shared.api_vip if shared else ""),
    )
    survey = Survey("", "", "", addresses=host.system.addresses(), routes=host.system.routes())
    return Peer(name, "", request.roles).at(
        addresses.choose(survey, network, request.roles, settings.stated_ips(stated))
    )


def founder(host: Host, request: NodeRequest) -> Peer:
    return new_node(host, request, settings.overlay(ClusterSettings(), request.stated))


def at_asked_address(host: Host, request: NodeRequest, node: Peer) -> Peer:
    """It keeps a second address that the request does not mention, for as long as the host has that."""
    asked = settings.stated_ips(request.stated)
    kept = [ip for ip in node.ips[1:] if host.system.device_of(ip) and not ips.of_family(asked, ips.family(ip))]
    return node.at([*asked, *kept]) if asked else node


def followed(host: Host, request: NodeRequest, node: Peer) -> Peer:
    return replace(at_asked_address(host, request, node), roles=request.roles or node.roles) if request.follow else node


def check_same_node(request: NodeRequest, node: Peer) -> None:
    stated = settings.stated_ips(request.stated)
    asked = replace(node, name=request.stated.get("node_name", node.name), roles=request.roles or node.roles)
    asked = asked if stated == node.ips[: len(stated)] else asked.at(stated)
    if asked != node:
        raise KeelError.unchanged(
            f"This host joined as {node.description}, and cannot become {asked.description}.",
            "Run site, which follows an address or roles. For another name, take it out with remove_node first.",
        )


def check_prepared(host: Host, node_roles: Sequence[str], versions: Versions, variables: Mapping[str, Any]) -> None:
    wanted = [layout.COMMAND, *(binary.path for binary in needs.binaries(node_roles, versions, variables))]
    missing = [path for path in wanted if not host.disk.exists(path)]
    if missing:
        refuse_all(
            [
                f"The host lacks {', '.join(missing)}. Run prepare on it with keel_kubernetes_version="
                f"{versions.kubernetes} and keel_etcd_version={versions.etcd}."
            ]
        )


def first_changes(verb: str, node: Peer) -> tuple[Change, ...]:
    return Change(verb, f"the cluster as {node.label}"), Change("write", layout.CURRENT)


def expected_of_blank_host(host: Host, verb: str, request: NodeRequest) -> Step:
    """It has no keys yet to render its files with, and may lack every library."""
    node = (
        founder(host, request) if verb == "found" or "service_cidr" in request.stated else new_node(host, request, None)
    )
    yield from first_changes(verb, node)
    if (kind := host.firewall.kind()) and request.stated.get("open_firewall", True):
        yield Change("open", f"the cluster's ports in {kind}")
    for name in units.names(node, settings.overlay(ClusterSettings(), request.stated)):
        yield Change("start", units.service(name))
    yield Report({"node_name": node.name, "node_ip": node.ip, "pending": False})
