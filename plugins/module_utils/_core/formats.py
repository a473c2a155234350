"""Versioned JSON for frozen dataclasses: everything that is stored or sent goes through here."""

from __future__ import annotations

import dataclasses
import functools
import json
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from .errors import KeelError

T = TypeVar("T")

FORMAT = 1


class NewerFormatError(KeelError):
    """The data was written by a later release."""


def plain(value: Any) -> Any:
    """`value` as lists, dictionaries and scalars."""
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value


def dumps(value: Any) -> str:
    return json.dumps({"format": FORMAT, **plain(value)}, indent=1, sort_keys=True) + "\n"


def loads(kind: type[T], text: str | bytes, what: str) -> T:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        raise KeelError(f"{what} is damaged: it is not JSON.") from None
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise KeelError(f"{what} is damaged: it has no format version.")
    if version > FORMAT:
        raise NewerFormatError(
            f"{what} has format {version}, and this release reads up to format {FORMAT}. "
            "Use a newer release of kubekeel.cluster."
        )
    return build(kind, data, what)


def build(kind: type[T], data: Any, what: str) -> T:
    """Check `data` against the annotations of `kind`. Unknown fields are passed over."""
    try:
        return cast("T", _convert(kind, data, "its content"))
    except ValueError as error:
        raise KeelError(f"{what} is damaged: {error}.") from None


@functools.cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin = get_origin(kind)
    if kind is Any:
        return value
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _convert_fields(kind, value)
    if origin is tuple and isinstance(value, (list, tuple)):
        return tuple(_convert(get_args(kind)[0], item, where) for item in value)
    if origin is dict and isinstance(value, dict):
        return {str(key): _convert(get_args(kind)[1], item, where) for key, item in value.items()}
    if kind is str and isinstance(value, str):
        # JSON can carry half of a surrogate pair, which nothing downstream can encode.
        return value.encode(errors="replace").decode()
    if kind is bool and isinstance(value, bool):
        return value
    if kind is int and isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    raise ValueError(f"{where} has the wrong type")


def _convert_fields(kind: Any, value: dict[str, Any]) -> Any:
    found = {}
    for field in dataclasses.fields(kind):
        if field.name in value:
            found[field.name] = _convert(_hints(kind)[field.name], value[field.name], field.name)
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{field.name} is missing")
    return kind(**found)
