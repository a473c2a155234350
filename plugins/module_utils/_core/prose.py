"""A message stays short, however many hosts or files it is about."""

from __future__ import annotations

from collections.abc import Iterable


def first_few(items: Iterable[object], most: int, between: str = ", ") -> str:
    words = [str(each) for each in items]
    return between.join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")
