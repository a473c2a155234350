from __future__ import annotations

from dataclasses import dataclass, field

from ..._core.inputs import table
from ..._core.model import state


@dataclass(frozen=True)
class Access:
    urls: tuple[str, ...] = ()
    token: str = field(default="", repr=False)
    pin: str = ""
    origin: str = state.JOINED
    # A node of an earlier epoch than this enrols again.
    epoch: int = 0


@dataclass(frozen=True)
class Terms:
    # The step reports `pending` instead of restarting a running service.
    defer: bool = False
    health_seconds: int = table.default("health_timeout")
    # Shared settings that the wanted ones leave out return to their defaults.
    exclusive: bool = False
    # A server of the same run saves the shared settings first.
    follows_server: bool = False
    # The list of add-ons and their addresses stay as the record has them.
    keeps_addons: bool = False


@dataclass(frozen=True)
class Follow:
    """Lets a node take the wanted roles and address, with a drain if it then runs no pods."""

    drain_seconds: int
    drain_discard: bool
