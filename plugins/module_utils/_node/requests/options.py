"""Reads the options that several modules share. Ansible has already checked their types."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..._core import values
from ..._core.errors import KeelError
from ..._core.inputs import variables
from ..._core.model import roles
from ..._core.model.record import AUTHORITIES
from ..._host.remote.s3 import Keys
from ..._steps.node.wanted import Wanted

Params = Mapping[str, Any]


def settings(params: Params) -> dict[str, Any]:
    private = parsed(params, "private_settings", lambda text: values.mapping(text or {}))
    return {**variables.normalise(params["settings"]), **variables.normalise(private, private=True)}


def wanted(params: Params) -> Wanted:
    keys = Keys((params["s3_access_key"] or "").strip(), (params["s3_secret_key"] or "").strip())
    return Wanted(None if params["settings"] is None else settings(params), roles.expand(params["roles"] or ()), keys)


def authorities(params: Params) -> dict[str, str]:
    return {part: params[f"{part}_ca"] for part in AUTHORITIES if not variables.is_unset(params[f"{part}_ca"])}


def parsed(params: Params, option: str, parse: Callable[[Any], Any]) -> Any:
    try:
        return parse(params[option])
    except ValueError as error:
        raise KeelError(f"The option {option} {error}") from None


def seconds(params: Params, option: str) -> int:
    return int(parsed(params, option, values.duration))
