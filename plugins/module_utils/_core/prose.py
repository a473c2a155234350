"""A message stays short, however many hosts or files it is about."""

from __future__ import annotations

from collections.abc import Iterable


def first_few(items: Iterable[object], most: int, between: str = ", ") -> str:
    found = list(items)
    return between.join(map(str, found[:most])) + (f" and {len(found) - most} more" if found[most:] else "")
