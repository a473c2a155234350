"""One row of the table of variables."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Scope(enum.Enum):
    # Names an inventory group.
    GROUPS = enum.auto()
    # One value for the cluster, on whichever host it is set.
    CLUSTER = enum.auto()
    # Likewise, and chosen at founding for good.
    FIXED = enum.auto()
    # Each host may have another value.
    NODE = enum.auto()
    # One value for a run, on whichever host it is set.
    RUN = enum.auto()
    # Likewise, for a file on the controller. A wrapper may set it as a fact, which only the hosts of the run then have.
    RUN_FILE = enum.auto()


class Secrecy(enum.Enum):
    PLAIN = enum.auto()
    # A node's setting that may hold a secret. These reach modules together, in one `no_log` option.
    PRIVATE = enum.auto()
    # It reaches a module only in a separate `no_log` option, and is never part of a result.
    SECRET = enum.auto()


@dataclass(frozen=True)
class Variable:
    # Without the prefix.
    name: str
    parse: Callable[[Any], Any]
    scope: Scope
    # Markdown, with links relative to docs/ and no full stop at the end.
    description: str
    # As an operator would write it. Empty if it has none.
    default: str = ""
    # What holds if it is unset, where the default alone does not say it. `{}` stands for the default.
    if_unset: str = ""
    secrecy: Secrecy = Secrecy.PLAIN
    # The components that take it from the stored settings. A node keeps its setting only if it runs one of them.
    read_by: tuple[str, ...] = ()
    # Whether those components read it only on a server.
    servers_only: bool = False
    # What messages call a fixed variable.
    label: str = ""

    @property
    def default_value(self) -> Any:
        """In the parser's spelling, and a new object each time. None if it has no default."""
        return self.parse(self.default) if self.default else None
