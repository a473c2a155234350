"""Hides the secret options, and also their parts: a token without its pin, a password within JSON.

Ansible would hide only whole options, and not those of the roles' tasks, which start the node package without it.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import urlsplit

from ..._core import redaction
from ..._core.errors import KeelError
from ..._core.model import tokens
from .options import Params

# The step has reported an option that is malformed, or will.
_MALFORMED = (KeelError, ValueError, LookupError, TypeError, AttributeError)


def _tokens(params: Params) -> Iterator[str]:
    for name in ("token", "new_token"):
        with contextlib.suppress(KeelError):
            yield tokens.parse(params.get(name) or "").secret


def _passwords(params: Params) -> Iterator[str]:
    for text in filter(None, map(params.get, ("private_settings", "chart_settings"))):
        with contextlib.suppress(*_MALFORMED):
            yield from (str(login["password"]) for login in json.loads(text)["registry_auth"].values())
        with contextlib.suppress(*_MALFORMED):
            yield urlsplit(f"//{json.loads(text)['http_proxy'].rpartition('://')[2]}").password or ""


def _without(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, secrets) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_without(item, secrets) for item in value]
    return redaction.without(value, secrets) if isinstance(value, str) else value


def in_message(text: str, params: Params, whole: Collection[str] = ()) -> str:
    """A message may quote a service's log."""
    return redaction.without(text, [*whole, *_tokens(params), *_passwords(params)])


def in_result(result: dict[str, Any], params: Params, whole: Collection[str] = ()) -> dict[str, Any]:
    """A password may be an ordinary word, which the result's data must keep."""
    secrets = [*whole, *_tokens(params)]
    return dict(_without(result, secrets)) if secrets else result
