"""Reads YAML and JSON as Kubernetes' own tools do, and within limits.

Each function raises ValueError with the rest of a sentence. It never quotes the text, which may hold a secret.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import yaml
from yaml.composer import Composer

from . import limits
from .limits import LimitError

_TAG = "tag:yaml.org,2002:"
_OCTAL = re.compile(r"0o[0-7]+$")
_NOT_SPACE = re.compile(r"\S")


class _RepeatedKeyError(ValueError):
    pass


# libyaml's composer would overflow the stack and refuse an anchor that is defined again, so Python's takes its place.
class _Composer(Composer):
    """Adds up what the aliases stand for while it reads, so that nothing past a limit is ever built."""

    def __init__(self, max_size: int, unique_keys: bool) -> None:
        Composer.__init__(self)
        self._max_size, self._unique_keys = max_size, unique_keys
        self._size = self._depth = self._deepest = 0
        # Each finished node with an anchor has its size and height here.
        self._measures: dict[yaml.Node, tuple[int, int]] = {}

    def _grow(self, size: int, height: int) -> None:
        self._size += size
        self._deepest = max(self._deepest, self._depth + height)
        limits.require(self._size, self._deepest, self._max_size)

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[attr-defined]
        if isinstance(event, yaml.AliasEvent):
            node: Any = super().compose_node(parent, index)
            # An alias inside its own anchor has no end.
            self._grow(*self._measures.get(node, (0, limits.MAX_DEPTH + 1)))
            return node
        self.anchors.pop(event.anchor, None)
        size, deepest, self._deepest = self._size, self._deepest, 0
        level = int(isinstance(event, yaml.CollectionStartEvent))
        self._grow(len(getattr(event, "value", "")) + limits.OVERHEAD, level)
        self._depth += level
        node = super().compose_node(parent, index)
        self._depth -= level
        if event.anchor:
            self._measures[node] = (self._size - size, self._deepest - self._depth)
        self._deepest = max(deepest, self._deepest)
        if self._unique_keys and isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
        return node


def _refuse_repeated_keys(node: yaml.MappingNode) -> None:
    lines: dict[str, int] = {}
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != f"{_TAG}merge":
            line = key.start_mark.line + 1
            if key.value in lines:
                raise _RepeatedKeyError(f"repeats in line {line} the key of line {lines[key.value]}. Keep one.")
            lines[key.value] = line


_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Composer, _SafeLoader):  # type: ignore[misc]
    """A date, a time of day and a lone `=` are text, as they are to kubectl."""

    def __init__(self, text: str, max_size: int, unique_keys: bool) -> None:
        _SafeLoader.__init__(self, text)
        _Composer.__init__(self, max_size, unique_keys)

    def as_text(self, node: Any) -> Any:
        return self.construct_scalar(node)

    def as_number(self, node: Any) -> Any:
        construct = self.construct_yaml_int if node.tag == f"{_TAG}int" else self.construct_yaml_float
        return self.as_text(node) if ":" in node.value else construct(node)


_Loader.add_implicit_resolver(f"{_TAG}int", _OCTAL, ["0"])
for _kind in ("timestamp", "value", "int", "float"):
    _Loader.add_constructor(_TAG + _kind, _Loader.as_number if _kind in ("int", "float") else _Loader.as_text)


class _TextLoader(_Loader):
    """Every scalar but null stays as it was typed."""


for _kind in ("bool", "int", "float"):
    _TextLoader.add_constructor(_TAG + _kind, _Loader.as_text)


class _Dumper(yaml.SafeDumper):
    """Also quotes the words that only Go's parser takes for a boolean or a number."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_implicit_resolver(f"{_TAG}bool", re.compile(r"[yYnN]$"), list("yYnN"))
_Dumper.add_implicit_resolver(f"{_TAG}float", re.compile(r"[-+]?\.?[0-9][-+.0-9a-fA-FoOxX_]*$"), list("-+.0123456789"))


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _RepeatedKeyError("has a key twice in one object. Keep one.")
    return found


def _json_documents(text: str, unique_keys: bool, as_text: bool) -> Iterator[Any]:
    number = str if as_text else None
    decoder = json.JSONDecoder(object_pairs_hook=_unique if unique_keys else None, parse_int=number, parse_float=number)
    at = 0
    while following := _NOT_SPACE.search(text, at):
        document, at = decoder.raw_decode(text, following.start())
        yield limits.checked(document)


def _yaml_documents(loader: _Loader) -> Iterator[Any]:
    while loader.check_data():
        yield loader.get_data()


def decoded(data: bytes) -> str:
    """YAML and JSON allow the same encodings, and tell them apart in the same way."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text. Save it as that.") from None


def _parsed(text: str, max_size: int, unique_keys: bool, as_text: bool) -> list[Any]:
    # YAML's parser takes neither JSON's surrogate pairs nor several objects in a row.
    if text.lstrip().startswith("{"):
        with contextlib.suppress(json.JSONDecodeError, RecursionError):
            return list(_json_documents(text, unique_keys, as_text))
    return list(_yaml_documents((_TextLoader if as_text else _Loader)(text, max_size, unique_keys)))


def load_all(
    text: str, *, max_size: int = limits.MAX_SIZE, unique_keys: bool = False, as_text: bool = False
) -> list[Any]:
    """Returns the documents that are not empty. Without `unique_keys` the last key wins, as in kubectl."""
    limits.require(len(text), 0, max_size)
    # Files that were joined with `cat` have a byte order mark each.
    text = re.sub("(?m)^\ufeff", "", text)
    try:
        found = json.loads(json.dumps(_parsed(text, max_size, unique_keys, as_text), allow_nan=False))
    except (LimitError, _RepeatedKeyError):
        raise
    except (yaml.YAMLError, ValueError, TypeError, LookupError, OverflowError) as error:
        # libyaml looks ahead, and so meets a limit of its own before the composer sees a level.
        if getattr(error, "context", "") == "while increasing flow level":
            raise limits.too_deep() from None
        mark = getattr(error, "problem_mark", None)
        raise ValueError(
            f"is not valid YAML or JSON{f', near line {mark.line + 1}' if mark else ''}. Correct it."
        ) from None
    return [each for each in found if each is not None]


def load(text: str, *, max_size: int = limits.MAX_SIZE, as_text: bool = False) -> Any:
    """Refuses a second document or a repeated key, which would silently hide a part of the text."""
    found = load_all(text, max_size=max_size, unique_keys=True, as_text=as_text)
    if len(found) > 1:
        raise ValueError("holds several documents, of which only one would count. Join them, without the `---`.")
    return found[0] if found else None


def dump(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 20)
