from __future__ import annotations

from collections.abc import Mapping
from typing import Any

MAX_SIZE = 16 << 20
# Ansible, Jinja and JSON's encoder all recurse, and give up a few hundred levels down.
MAX_DEPTH = 100
# Each value counts for this much beside its text, as its quotes and comma do in JSON.
OVERHEAD = 3


class LimitError(ValueError):
    """The message continues a sentence that starts with the name of a file or a variable."""


def too_deep() -> LimitError:
    return LimitError(f"is nested more than {MAX_DEPTH} levels deep. Flatten it.")


def require(size: int, depth: int, max_size: int = MAX_SIZE) -> None:
    if depth > MAX_DEPTH:
        raise too_deep()
    if size > max_size:
        most = f"{max_size >> 20} MiB" if max_size >> 20 else f"{max_size >> 10} KiB"
        raise LimitError(f"is larger than {most}, counting what any aliases stand for. Make it smaller.")


def checked(value: Any, max_size: int = MAX_SIZE) -> Any:
    """Each part is measured once, however many YAML aliases refer to it."""
    # The part is kept with its measures, so that no other can take its id.
    known: dict[int, tuple[Any, int, int]] = {}

    def measure(part: Any, depth: int) -> tuple[int, int]:
        if not isinstance(part, (Mapping, list, tuple)):
            return OVERHEAD + (len(part) if isinstance(part, str) else 0), 0
        if id(part) not in known:
            require(0, depth + 1)
            items = [*part, *part.values()] if isinstance(part, Mapping) else part
            below = [measure(item, depth + 1) for item in items]
            height = 1 + max((each for _, each in below), default=0)
            known[id(part)] = part, OVERHEAD + sum(each for each, _ in below), height
        return known[id(part)][1:]

    require(*measure(value, 0), max_size)
    return value
