from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Scope(enum.Enum):
    GROUPS = enum.auto()
    # The cluster has one value, on whichever host it is set.
    CLUSTER = enum.auto()
    # The cluster has one value, chosen at founding for good.
    FIXED = enum.auto()
    NODE = enum.auto()
    # A run has one value, on whichever host it is set.
    RUN = enum.auto()
    # A run has one file on the controller. A wrapper may set it as a fact, which only the run's hosts then have.
    RUN_FILE = enum.auto()


class Secrecy(enum.Enum):
    PLAIN = enum.auto()
    # Node settings that may hold a secret reach modules together, in one `no_log` option.
    PRIVATE = enum.auto()
    # A secret reaches a module only in a separate `no_log` option, and is never part of a result.
    SECRET = enum.auto()


@dataclass(frozen=True)
class Variable:
    # The name has no prefix.
    name: str
    parse: Callable[[Any], Any]
    scope: Scope
    # The description is Markdown, with links relative to docs/ and no final full stop.
    description: str
    # The default is spelt as an operator would write it.
    default: str = ""
    # This says what holds if the variable is unset, where the default alone does not. `{}` stands for the default.
    if_unset: str = ""
    secrecy: Secrecy = Secrecy.PLAIN
    # A node keeps the setting only if it runs one of these components.
    read_by: tuple[str, ...] = ()
    servers_only: bool = False
    label: str = ""

    @property
    def default_value(self) -> Any:
        return self.parse(self.default) if self.default else None
