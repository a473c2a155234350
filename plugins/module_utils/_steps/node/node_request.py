"""What founding and joining are asked to make of a host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core import layout, values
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
    health_seconds: int = table.default("health_timeout")
    upgrade: Upgrade | None = None

    @property
    def stated(self) -> dict[str, Any]:
        return self.settings or {}

    @property
    def all_urls(self) -> tuple[str, ...]:
        return (*self.urls, *self.stated.get("join_url", ()))


def new_node(host: Host, request: NodeRequest) -> Peer:
    stated = request.stated
    if not request.roles:
        raise KeelError("This host belongs to no cluster yet. Give its roles, or run site on it.")
    try:
        name = values.node_name(stated.get("node_name") or host.system.hostname())
    except ValueError as error:
        raise KeelError(f"The hostname {error} Or set keel_node_name.") from None
    peers = [each for each in map(values.host_of, request.all_urls) if values.is_address(each)]
    survey = Survey("", "", "", addresses=host.system.addresses(), routes=host.system.routes())
    ip = addresses.choose(survey, stated.get("node_ip", ""), peers, stated.get("api_vip", ""))
    return Peer(name, ip, request.roles)


def at_asked_address(request: NodeRequest, node: Peer) -> Peer:
    return replace(node, ip=request.stated.get("node_ip", node.ip))


def followed(request: NodeRequest, node: Peer) -> Peer:
    return replace(at_asked_address(request, node), roles=request.roles or node.roles) if request.follow else node


def check_same_node(request: NodeRequest, node: Peer) -> None:
    stated = request.stated
    asked = Peer(stated.get("node_name", node.name), stated.get("node_ip", node.ip), request.roles or node.roles)
    if asked != node:
        raise KeelError.unchanged(
            f"This host joined as {node.name} ({node.ip}; {', '.join(node.roles)}), and cannot become {asked.name} "
            f"({asked.ip}; {', '.join(asked.roles)}).",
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
    node = new_node(host, request)
    yield from first_changes(verb, node)
    if (kind := host.firewall.kind()) and request.stated.get("open_firewall", True):
        yield Change("open", f"the cluster's ports in {kind}")
    for name in units.names(node, settings.overlay(ClusterSettings(), request.stated)):
        yield Change("start", units.service(name))
    yield Report({"node_name": node.name, "node_ip": node.ip, "pending": False})
