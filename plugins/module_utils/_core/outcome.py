"""What a step did or, in check mode, would do."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Change:
    action: str
    target: str
    # For the diff. Never a secret.
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        return f"{self.action} {self.target}"


@dataclass(frozen=True)
class Outcome:
    changes: tuple[Change, ...] = ()
    values: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
