"""Read the entries of keel_revoke."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .. import values
from . import marks
from .section import ID, NODE, USER

FILE = "file"
_ID = re.compile(rf"(?:{marks.ID}|id:|x509sha256=)?(c[0-9a-f]{{15}}|[0-9a-f]{{64}})")


def split(word: str) -> tuple[str, str]:
    """Returns the kind and the name."""
    kind, colon, name = word.partition(":")
    if found := _ID.fullmatch(word.lower()):
        return ID, found[1]
    return (kind.strip().lower(), name.strip()) if colon and kind.strip().lower() in (USER, NODE) else (FILE, word)


def entry(value: Any) -> str:
    """In YAML, `- user: alice` with a space is a mapping."""
    is_pair = isinstance(value, Mapping) and len(value) == 1
    word = ":".join(map(values.text, next(iter(value.items())))) if is_pair else values.text(value)
    kind, name = split(word)
    if not 0 < len(name) <= 4096:
        raise ValueError(f"has {word[:100]!r}. Give a kubeconfig's path, an id, user:NAME or node:NAME.")
    if kind == USER and len(name.encode()) > 64:
        raise ValueError(f"has the user {name[:100]!r}, which fits no certificate. Use at most 64 bytes.")
    if kind == NODE:
        name = values.node_name(name)
    return f"{kind}:{name}" if kind in (USER, NODE) else name
