from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..model.state import Peer
from ..model.stored_settings import ClusterSettings
from ..pki.leaf import Leaf
from .node_spec import NodeSpec

HIDDEN = "(hidden)"


class Stage(enum.Enum):
    """Each stage is healthy before the next one is touched."""

    BEFORE_API = enum.auto()
    API = enum.auto()
    AFTER_API = enum.auto()


@dataclass(frozen=True)
class HealthCheck:
    """With no field set, a service is healthy once systemd calls it active."""

    # The URL must answer 200.
    url: str = ""
    # A gRPC server must answer on this Unix socket.
    socket: str = ""
    # HAProxy's socket must answer.
    balancer: bool = False
    # The service cannot be healthy while the rest of the cluster is down.
    needs_cluster: bool = False
    # A service without a check must stay up for a second.
    must_settle: bool = False


@dataclass(frozen=True)
class Unit:
    description: str
    command: tuple[str, ...]
    after: tuple[str, ...] = ()
    # The service reads these files of the config revision only at its start.
    reads: tuple[str, ...] = ()
    restart_on: tuple[str, ...] = ()
    directives: tuple[str, ...] = ()
    # Their content counts only if they are among `reads`.
    environment_files: tuple[str, ...] = ()
    # This command prepares or may refuse the start. Changing it restarts nothing.
    check: tuple[str, ...] = ()
    # This command gets `command` as its arguments, and becomes it. Changing it restarts nothing.
    launcher: tuple[str, ...] = ()
    # This command runs before each stop, while the service is still up. Changing it restarts nothing.
    before_stop: tuple[str, ...] = ()
    # systemd kills the service after this long, or after 90 seconds. Changing it restarts nothing.
    stop_seconds: int = 0


@dataclass(frozen=True)
class Component:
    # The unit is kubekeel-NAME.service.
    name: str
    # A node whose roles pass gets the packages, binaries, ports, certificates and files.
    runs_on: Callable[[Collection[str]], bool]
    stage: Stage
    unit: Callable[[NodeSpec], Unit]
    health: HealthCheck
    # Only an enabled component has its unit. Enabling it later needs nothing installed or signed.
    enabled: Callable[[ClusterSettings], bool] = lambda _settings: True
    # A restart takes something from the whole cluster.
    disruptive: bool = False
    # This makes the config revision's files, by path, from the spec and the node's certificates and keys.
    files: Callable[[NodeSpec, Mapping[str, str]], Mapping[str, str]] = lambda _spec, _certificates: {}
    # No diff may show these files, or any key.
    secret_files: tuple[str, ...] = ()
    # A diff shows these files with their secrets hidden.
    redactions: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    leaves: Callable[[Peer, ClusterSettings], Sequence[Leaf]] = lambda _node, _settings: ()
    ports: tuple[int, ...] = ()
    server_ports: tuple[int, ...] = ()
    packages: tuple[str, ...] = ()
    optional_packages: Mapping[str, Callable[[Collection[str], Mapping[str, Any]], bool]] = field(default_factory=dict)
    # The keys are products, whose variable is keel_PRODUCT_version.
    binaries: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
