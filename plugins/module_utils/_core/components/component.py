"""The description of one of a node's services. Each file in services/ has one."""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..model.state import Peer
from ..model.stored_settings import ClusterSettings
from ..pki.leaf import Leaf
from .node_spec import NodeSpec

# What a diff shows in place of a secret.
HIDDEN = "(hidden)"


class Stage(enum.Enum):
    """Each stage is healthy before the next one is touched."""

    BEFORE_API = enum.auto()
    API = enum.auto()
    AFTER_API = enum.auto()


@dataclass(frozen=True)
class HealthCheck:
    """With no field set, a service is healthy once systemd calls it active."""

    # Healthy if this answers 200.
    url: str = ""
    # Healthy if a gRPC server answers on this Unix socket.
    socket: str = ""
    # Healthy if HAProxy's socket answers.
    balancer: bool = False
    # It cannot be healthy while the rest of the cluster is down.
    needs_cluster: bool = False
    # It has no check, so it must stay up for a second.
    must_settle: bool = False


@dataclass(frozen=True)
class Unit:
    description: str
    command: tuple[str, ...]
    # The names of the components that systemd starts before it.
    after: tuple[str, ...] = ()
    # Files of the config revision that it reads only at its start.
    reads: tuple[str, ...] = ()
    # Anything else whose change needs a restart.
    restart_on: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()
    # Their content counts only if it is among `reads`.
    environment_files: tuple[str, ...] = ()
    # A command that prepares or may refuse its start. A change of it is no reason to restart.
    check: tuple[str, ...] = ()
    # Until it is killed, if not systemd's 90. That is no reason to restart either.
    stop_seconds: int = 0


@dataclass(frozen=True)
class Component:
    # Its unit is kubekeel-NAME.service.
    name: str
    # Whether a node with these roles has its packages, binaries, ports, certificates and files.
    runs_on: Callable[[Collection[str]], bool]
    stage: Stage
    unit: Callable[[NodeSpec], Unit]
    health: HealthCheck
    # Whether such a node also has its unit. Turning it on later then needs nothing installed or signed.
    enabled: Callable[[ClusterSettings], bool] = lambda _settings: True
    # Whether its restart takes something from the whole cluster.
    disruptive: bool = False
    # Its files by path in the config revision, from the spec and the node's certificate and key files.
    files: Callable[[NodeSpec, Mapping[str, str]], Mapping[str, str]] = lambda _spec, _certificates: {}
    # Those of its files, other than keys, that no diff may show.
    secret_files: tuple[str, ...] = ()
    # For those that a diff shows in part: what hides the rest.
    redactions: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    leaves: Callable[[Peer, ClusterSettings], Sequence[Leaf]] = lambda _node, _settings: ()
    ports: tuple[int, ...] = ()
    # More ports, if the node is a server.
    server_ports: tuple[int, ...] = ()
    packages: tuple[str, ...] = ()
    # More packages, each with whether a node with these roles and variables needs it.
    optional_packages: Mapping[str, Callable[[Collection[str], Mapping[str, Any]], bool]] = field(default_factory=dict)
    # By product, whose variable is keel_PRODUCT_version.
    binaries: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
