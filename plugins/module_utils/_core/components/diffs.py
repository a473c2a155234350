"""Words a node's files for --diff. Only the wording is here, so no change of it can restart anything."""

from __future__ import annotations

import contextlib
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from .. import formats, layout
from ..model import settings, state
from . import units
from .component import HIDDEN

_WIDTH = 160
_CHANGED = "(hidden, changed)"
# These lines only tell a running service whether it is current.
_MARKS = re.compile(rf"^(Environment={units.FINGERPRINT}=|  description )[0-9a-f]{{32}}\n", re.MULTILINE)
_PACKAGE = re.compile(rf"{re.escape(layout.PACKAGES)}/\w+\.pyz")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n?", re.DOTALL)
_OPAQUE = ("package", "drop_ins", *(f"keel_{name}" for name in settings.PRIVATE))


def _certificate(found: re.Match[str]) -> str:
    # `prepare` has diffs too, on a host that lacks the libraries for this.
    from ..pki import pki

    try:
        return pki.outline(found[0])
    except ValueError:
        return "a damaged certificate\n"


def _wrapped(line: str) -> list[str]:
    """A long list gets a line for each item, so that the one that changes stands out."""
    if len(line) <= _WIDTH:
        return [line]
    first, *rest = re.split(r"(?<=,)", line)
    pieces = [first, *(f"      {each.strip()}" for each in rest)]
    return [part for each in pieces for part in textwrap.wrap(each, _WIDTH, subsequent_indent=" " * 6)]


def _settings(path: str, value: Any) -> Iterator[str]:
    """Each line names its setting in full, since a diff shows few of the lines around it."""
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _settings(f"{path}.{key}" if path else key, value[key])
    elif isinstance(value, list):
        for item in value:
            yield from _settings(path, item)
    elif isinstance(value, str) and "\n" in (text := _indented(_CERTIFICATE.sub("(a certificate)\n", value))):
        yield from (f"{path}: | {line}" for line in text.splitlines())
    elif value != "":
        yield f"{path}: {value if isinstance(value, str) else json.dumps(value)}"


def _indented(text: str) -> str:
    with contextlib.suppress(ValueError):
        if isinstance(document := json.loads(text), dict):
            return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    return text


def _stored(name: str, text: str) -> dict[str, Any]:
    """Returns what an operator decides of a stored document, with the settings under their variables' names."""
    document = json.loads(text) if text else {}
    found = {f"keel_{key}": value for key, value in document.pop("settings", {}).items()}
    if name == state.TRUST_FILE:
        steps = {"rotation": "step", "upgrade": "phase"}
        found.update({key: document.get(key, {}).get(field, "") for key, field in steps.items()})
        return {**found, "versions": document.get("versions", {})}
    return {**found, **{key: value for key, value in document.items() if key not in ("format", "salt", "adopted")}}


def _masked(stored: Mapping[str, Any], earlier: Mapping[str, Any]) -> str:
    marks = {
        key: HIDDEN if earlier.get(key, stored[key]) == stored[key] else _CHANGED for key in _OPAQUE if stored.get(key)
    }
    return "".join(f"{line}\n" for line in _settings("", {**stored, **marks}))


def _text(name: str, text: str) -> str:
    if name.endswith(".pub"):
        return f"{text.count('-----BEGIN')} public key(s)\n" if text else ""
    if name.endswith(".crt"):
        return "".join(map(_certificate, _CERTIFICATE.finditer(text)))
    text = _PACKAGE.sub(f"{layout.PACKAGES}/PACKAGE.pyz", _MARKS.sub("", _indented(text)))
    return _CERTIFICATE.sub(_certificate, text)


def of(name: str, before: str, after: str) -> tuple[str, str]:
    """The texts must be free of secrets, but for the node's own settings, which are hidden here."""
    if name in (state.CONFIG_FILE, state.TRUST_FILE, layout.PREPARED):
        old: dict[str, Any] = {}
        # A damaged file is written anew.
        with contextlib.suppress(ValueError, AttributeError, TypeError):
            old = _stored(name, before)
        texts = _masked(old, old), _masked(_stored(name, after), old)
    else:
        texts = _text(name, before), _text(name, after)
    first, second = ("".join(f"{part}\n" for line in each.splitlines() for part in _wrapped(line)) for each in texts)
    return first, second


def of_shared(before: settings.ClusterSettings, after: settings.ClusterSettings) -> tuple[str, str]:
    return of(state.TRUST_FILE, *(json.dumps({"settings": formats.plain(each)}) for each in (before, after)))
