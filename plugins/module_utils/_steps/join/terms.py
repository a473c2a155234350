"""What `join` is told besides what the host is to be. Each step is handed only the parts that it reads."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._core.inputs import table
from ..._core.model import state


@dataclass(frozen=True)
class Access:
    """How a host gets into the cluster."""

    urls: tuple[str, ...] = ()
    token: str = field(default="", repr=False)
    pin: str = ""
    origin: str = state.JOINED
    # A node of an earlier epoch than this enrols again.
    epoch: int = 0


@dataclass(frozen=True)
class Terms:
    """How a node that is in the cluster is brought up to date."""

    # The step reports `pending` instead of restarting a running service.
    defer: bool = False
    health_seconds: int = table.default("health_timeout")
    # Shared settings that the wanted ones leave out return to their defaults.
    exclusive: bool = False
    # A server of the same run saves the shared settings first.
    follows_server: bool = False


@dataclass(frozen=True)
class Follow:
    """It lets a node take the wanted roles and address, and says how to drain one that then runs no pods."""

    drain_seconds: int
    drain_discard: bool
