"""Components read these files of the operator's, such as an OIDC issuer's CA."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .. import layout, values

FOLDER = "files"
MAX_SIZE = 1 << 20
_NAME = r"[A-Za-z0-9_]([-A-Za-z0-9_.]{0,98}[A-Za-z0-9_])?"
_MENTION = re.compile(rf"{re.escape(layout.current(FOLDER))}/({_NAME})")


def content(value: Any) -> str:
    """A mapping becomes JSON, which components read as YAML."""
    text = json.dumps(values.mapping(value), indent=2) + "\n" if isinstance(value, Mapping) else value
    if not isinstance(text, str) or re.search(r"[\x00\ud800-\udfff]", text):
        raise ValueError("must be UTF-8 text or a mapping.")
    if len(text) > MAX_SIZE:
        raise ValueError("is larger than 1 MiB. Put it on the hosts yourself.")
    # Go's readers of PEM and CSV would take a byte order mark for a part of the first line.
    return text.lstrip("\ufeff")


def parse(value: Any) -> dict[str, str]:
    found = {}
    for name, item in values.mapping(value).items():
        if not re.fullmatch(_NAME, name):
            raise ValueError(f"has the name {name[:100]!r}. Use a file name with no directory, such as oidc-ca.crt.")
        try:
            found[name] = content(item)
        except ValueError as error:
            raise ValueError(f"has {name}, which {error}") from None
    return found


def named_by(texts: Iterable[str], files: Mapping[str, str]) -> list[str]:
    """Returns the files whose paths stand in `texts`, or in a file that they name."""
    found: set[str] = set()
    unread = list(texts)
    while unread:
        new = {match[1] for match in _MENTION.finditer(unread.pop())} - found
        found |= new
        unread += [files[name] for name in new if name in files]
    return sorted(found)
