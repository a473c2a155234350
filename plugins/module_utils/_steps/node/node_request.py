"""What founding and joining are asked to make of a host."""

from __future__ import annotations

import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..._core import layout, values
from ..._core.components import needs, units
from ..._core.errors import KeelError, refuse_all
from ..._core.model import settings, state, tokens
from ..._core.model.settings import ClusterSettings, Versions
from ..._core.model.state import NodeConfig, Peer
from ..._core.model.survey import Survey
from ..._core.outcome import Change, Outcome
from ..._core.rules import addresses
from ..._host.linux import files, system
from ..._host.remote import s3


@dataclass(frozen=True)
class NodeRequest:
    # Normalised settings. None keeps those that the node has saved.
    given: dict[str, Any] | None = field(default=None, repr=False)
    roles: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    token: str = field(default="", repr=False)
    pin: str = ""
    # Shared settings that `given` leaves out return to their defaults.
    whole: bool = False
    # Report `pending` instead of restarting a running service.
    defer: bool = False
    renew: bool = False
    origin: str = state.JOINED
    s3_keys: s3.Keys = field(default_factory=s3.Keys)
    # A node of an earlier epoch than this enrols again.
    epoch: int = 0
    # `etcd`, `control_plane` or `kubelet`, and the version to move it to.
    component: str = ""
    version: str = ""
    # The node package of the release that renders the files. By default, the installed one.
    package: str = ""
    # A dry run also tells what these coming records would change.
    rehearsal: dict[str, Any] | None = None

    @property
    def all_urls(self) -> tuple[str, ...]:
        return (*self.urls, *(self.given or {}).get("join_url", ()))


def new_node(request: NodeRequest) -> Peer:
    given = request.given or {}
    if not request.roles:
        raise KeelError("This host belongs to no cluster yet. Give its roles, or run site on it.")
    try:
        name = values.node_name(given.get("node_name") or socket.gethostname())
    except ValueError as error:
        raise KeelError(f"The hostname {error} Or set keel_node_name.") from None
    peers = [host for host in map(values.host_of, request.all_urls) if values.is_address(host)]
    seen = Survey("", "", "", addresses=system.addresses(), routes=system.routes())
    return Peer(name, addresses.choose(seen, given.get("node_ip", ""), peers, given.get("api_vip", "")), request.roles)


def at_asked_address(request: NodeRequest, node: Peer) -> Peer:
    return replace(node, ip=(request.given or {}).get("node_ip", node.ip))


def check_same_node(request: NodeRequest, node: Peer) -> None:
    given = request.given or {}
    asked = Peer(given.get("node_name", node.name), given.get("node_ip", node.ip), request.roles or node.roles)
    if asked != node:
        raise KeelError.unchanged(
            f"This host joined as {node.name} ({node.ip}; {', '.join(node.roles)}), and cannot become {asked.name} "
            f"({asked.ip}; {', '.join(asked.roles)}).",
            "Take it out with remove_node first.",
        )


def node_config(request: NodeRequest, node: Peer, saved: NodeConfig) -> NodeConfig:
    package = request.package or files.link_target(layout.COMMAND)
    config = replace(saved, package=package, salt=saved.salt or tokens.new_secret())
    if request.component:
        config = config.upgraded(node, request.component, request.version)
    if request.given is None:
        return config
    node_settings = settings.for_node(node.roles, request.given)
    return replace(config, settings=node_settings, join_urls=tuple(request.given.get("join_url", ())))


def check_prepared(node_roles: Sequence[str], versions: Versions) -> None:
    wanted = [layout.COMMAND, *(binary.path for binary in needs.binaries(node_roles, versions))]
    missing = [path for path in wanted if not os.path.exists(path)]
    if missing:
        refuse_all(
            [
                f"The host lacks {', '.join(missing)}. Run prepare on it with keel_kubernetes_version="
                f"{versions.kubernetes} and keel_etcd_version={versions.etcd}."
            ]
        )


def first_changes(verb: str, node: Peer) -> tuple[Change, ...]:
    return Change(verb, f"the cluster as {node.label}"), Change("write", layout.CURRENT)


def preview(verb: str, request: NodeRequest) -> Outcome:
    """A dry run on a blank host, which may lack every library."""
    node = new_node(request)
    names = units.names(node, settings.overlay(ClusterSettings(), request.given or {}))
    starts = (Change("start", units.service(name)) for name in names)
    return Outcome(
        (*first_changes(verb, node), *starts), {"node_name": node.name, "node_ip": node.ip, "pending": False}
    )
