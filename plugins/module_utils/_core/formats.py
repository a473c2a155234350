"""Everything that is stored or sent goes through here, as versioned JSON of frozen dataclasses."""

from __future__ import annotations

import dataclasses
import enum
import functools
import json
from collections.abc import Callable
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from .errors import KeelError

T = TypeVar("T")

# A dataclass names its kind in KIND.
NEWEST = {
    "answer": 2,
    "adoption": 1,
    "claim": 1,
    "confirmation": 1,
    "credential": 1,
    "directory": 2,
    "envelope": 1,
    "following": 1,
    "identity": 2,
    "join-token": 1,
    "member": 3,
    "node-config": 3,
    "pod-addresses": 1,
    "pod-question": 1,
    "pod-rules": 1,
    "prepared": 1,
    "record": 3,
    "refusal": 1,
    "request": 2,
    "restore-marker": 2,
    "rollout": 1,
    "rollout-question": 1,
    "rollout-reply": 1,
    "s3-keys": 1,
    "server": 2,
    "snapshot-copies": 1,
    "snapshot-note": 1,
    "snapshot-proof": 1,
    "tunnel": 1,
    "tunnel-notice": 1,
}
# This metadata key maps each kind that holds a field, however deep, to the format that added the field.
SINCE = "since"


class NewerFormatError(KeelError):
    """The data was written by a later release."""


def _plain(value: Any, keeps: Callable[[dataclasses.Field[Any], Any], bool]) -> Any:
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, enum.Enum):
        return str(value)
    if dataclasses.is_dataclass(value):
        shown = {name: getattr(value, name) for name in getattr(value, "SHOWN", ())}
        items = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: _plain(item, keeps) for field, item in items if keeps(field, item)} | shown
    if isinstance(value, dict):
        return {key: _plain(item, keeps) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, keeps) for item in value]
    return value


def plain(value: Any) -> Any:
    return _plain(value, lambda _field, _item: True)


def dumps(value: Any) -> str:
    """The oldest format that holds the value is written, so a format rises only once a new field is used."""
    used = [1]

    def keeps(field: dataclasses.Field[Any], item: Any) -> bool:
        if SINCE not in field.metadata:
            return True
        if item == (field.default if field.default_factory is dataclasses.MISSING else field.default_factory()):
            return False
        used.append(field.metadata[SINCE][value.KIND])
        return True

    return json.dumps({**_plain(value, keeps), "format": max(used)}, indent=1, sort_keys=True) + "\n"


def loads(kind: type[T], text: str | bytes, what: str) -> T:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        raise KeelError(f"{what} is damaged: it is not JSON.") from None
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise KeelError(f"{what} is damaged: it has no format version.")
    newest = NEWEST[cast("Any", kind).KIND]
    if version > newest:
        raise NewerFormatError(
            f"{what} has format {version}, and this release reads up to format {newest}. "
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
    if kind is str and isinstance(value, str):
        # JSON can carry half of a surrogate pair, which nothing downstream can encode.
        return value.encode(errors="replace").decode()
    if kind is Any or (kind is bool and isinstance(value, bool)):
        return value
    if kind is int and isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    if isinstance(kind, enum.EnumMeta) and value in map(str, kind):
        return next(each for each in cast("Any", kind) if str(each) == value)
    if isinstance(value, dict) and dataclasses.is_dataclass(kind):
        return _convert_fields(kind, value)
    if isinstance(value, (list, tuple)) and get_origin(kind) is tuple:
        return tuple(_convert(get_args(kind)[0], item, where) for item in value)
    if isinstance(value, dict) and get_origin(kind) is dict:
        return {str(key): _convert(get_args(kind)[1], item, where) for key, item in value.items()}
    raise ValueError(f"{where} has the wrong type")


def _convert_fields(kind: Any, value: dict[str, Any]) -> Any:
    found = {}
    for field in dataclasses.fields(kind):
        if field.name in value:
            found[field.name] = _convert(_hints(kind)[field.name], value[field.name], field.name)
        elif field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise ValueError(f"{field.name} is missing")
    return kind(**found)
