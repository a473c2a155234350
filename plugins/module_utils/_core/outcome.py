from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Change:
    action: str
    target: str
    # A diff shows these, so they never hold a secret.
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        return f"{self.action} {self.target}"


@dataclass(frozen=True)
class Outcome:
    changes: tuple[Change, ...] = ()
    values: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
