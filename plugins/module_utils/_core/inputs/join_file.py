"""join.yaml: how a prepared host joins without SSH."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import yaml

from .. import layout, values
from ..errors import KeelError
from ..model import roles, tokens
from . import variables

MAX_SIZE = 256 * 1024
_SHORT_NAMES = {"url": "join_url", "urls": "join_url", "labels": "node_labels", "taints": "node_taints"}
# Components read these as documents, in which a number is not text.
_TYPED = ("kubelet_config", "audit_policy", "extra_files")


@dataclass(frozen=True)
class JoinFile:
    roles: tuple[str, ...]
    settings: dict[str, Any] = field(repr=False)
    token: str = field(repr=False)


def _document(text: str) -> dict[str, Any]:
    if len(text) > MAX_SIZE:
        raise KeelError(f"It is larger than {MAX_SIZE // 1024} KiB.")
    try:
        # Every scalar stays text, so that a token of digits or a label "no" is read as typed.
        document = yaml.load(text.lstrip("\ufeff"), Loader=yaml.BaseLoader)
        typed = yaml.safe_load(text.lstrip("\ufeff"))
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError, OverflowError) as error:
        # The parser's own message quotes the line, which may hold the token.
        mark = getattr(error, "problem_mark", None)
        raise KeelError(f"It is not valid YAML{f', near line {mark.line + 1}' if mark else ''}.") from None
    if not isinstance(document, dict):
        raise KeelError("It must be a mapping with urls and token.")
    found = {str(key).removeprefix(variables.PREFIX): item for key, item in document.items()}
    for key in document:
        if key.removeprefix(variables.PREFIX) in _TYPED:
            found[key.removeprefix(variables.PREFIX)] = typed[key]
    return {_SHORT_NAMES.get(key, key): item for key, item in found.items()}


def parse(text: str) -> JoinFile:
    try:
        document = _document(text)
        if values.text(document.pop("format", "1")) != "1":
            raise KeelError("Its format is newer than this host's kubekeel reads. Run prepare from a newer release.")
        token = tokens.parse(str(document.pop("token", "")))
        words = values.list_of(values.one_of("server", "agent", *roles.ALL))(document.pop("role", "agent"))
        settings = variables.normalise(document, private=True)
        if not settings.get("join_url") or not words:
            raise KeelError("It needs urls, the address of at least one server, and a role that is not empty.")
    except ValueError as error:
        raise KeelError(f"{layout.JOIN_FILE} cannot be used. Its role or format {error}") from None
    except KeelError as error:
        raise KeelError(f"{layout.JOIN_FILE} cannot be used. {error}") from None
    return JoinFile(roles.expand(words), settings, token.text())
