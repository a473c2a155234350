"""The objects in keel_manifests, from files on the controller."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._core import values
from ..module_utils._core.errors import KeelError

MAX_SIZE = 16 << 20
_SUFFIXES = (".yaml", ".yml", ".json")
_TOO_LARGE = f"is larger than {MAX_SIZE >> 20} MiB. Apply it with kubectl."


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads scalars as kubectl does: a date, a time of day and a lone `=` are text."""

    def as_text(self, node: Any) -> Any:
        return self.construct_scalar(node)

    def as_number(self, node: Any) -> Any:
        construct = self.construct_yaml_int if node.tag.endswith("int") else self.construct_yaml_float
        return self.as_text(node) if ":" in node.value else construct(node)


for _kind in ("timestamp", "value", "int", "float"):
    _Loader.add_constructor(
        f"tag:yaml.org,2002:{_kind}", _Loader.as_number if _kind in ("int", "float") else _Loader.as_text
    )
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"0o[0-7]+$"), ["0"])


def _files(word: str) -> list[Path]:
    if "://" in word:
        raise ValueError("is a URL. Download the file, and name that.")
    path = Path(word).expanduser()
    if path.is_dir():
        found = sorted(each for each in path.iterdir() if each.suffix in _SUFFIXES and each.is_file())
        if not found:
            raise ValueError(f"holds no file that ends in {', '.join(_SUFFIXES)}. Add one.")
        return found
    if not path.is_file():
        raise ValueError(f"is no file or directory on the controller, seen from {Path.cwd()}. Correct it.")
    return [path]


def _plain(documents: list[Any]) -> list[Any]:
    """Piece by piece, because a small file's aliases can stand for any amount of text."""
    pieces, size = [], 0
    for piece in json.JSONEncoder(allow_nan=False, separators=(",", ":")).iterencode(documents):
        pieces.append(piece)
        size += len(piece)
        if size > MAX_SIZE:
            raise OverflowError
    return list(json.loads("".join(pieces)))


def _documents(path: Path) -> list[Any]:
    if path.stat().st_size > MAX_SIZE:
        raise ValueError(_TOO_LARGE)
    data = path.read_bytes()
    try:
        return _plain([json.loads(data)] if path.suffix == ".json" else list(yaml.load_all(data, _Loader)))
    except OverflowError:
        raise ValueError(_TOO_LARGE) from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        # The parser's own message quotes the line, which may be a Secret's.
        mark = getattr(error, "problem_mark", None)
        line = mark.line + 1 if mark else getattr(error, "lineno", 0)
        raise ValueError(f"is not valid YAML or JSON{f', near line {line}' if line else ''}. Correct it.") from None


def _objects(documents: Sequence[Any]) -> Iterator[dict[str, Any]]:
    for number, document in enumerate((each for each in documents if each is not None), 1):
        fields = document if isinstance(document, dict) else {}
        if str(fields.get("kind")).endswith("List") and isinstance(fields.get("items"), list):
            yield from _objects(fields["items"])
        elif values.is_object(fields):
            yield fields
        else:
            raise ValueError(f"has no apiVersion, kind or metadata.name as text in its document {number}. Add it.")


def examine(paths: Sequence[str]) -> tuple[list[dict[str, Any]], list[str]]:
    """The objects in their order, and each file's problem."""
    found: list[dict[str, Any]] = []
    problems = []
    for word in paths:
        at: str | Path = word
        try:
            earlier = len(found)
            for at in _files(word):
                found += _objects(_documents(at))
            if len(found) == earlier:
                problems.append(f"keel_manifests: {word} holds no object. Fill it, or take it off the list.")
        except ValueError as error:
            problems.append(f"keel_manifests: {at} {error}")
        except OSError as error:
            problems.append(f"keel_manifests: {at} cannot be read ({error.strerror}). Correct that.")
    first: dict[tuple[Any, ...], dict[str, Any]] = {}
    for each in found:
        metadata = each["metadata"]
        key = (each["apiVersion"].rpartition("/")[0], each["kind"], metadata.get("namespace"), metadata["name"])
        if first.setdefault(key, each) != each:
            problems.append(
                f"keel_manifests holds the {key[1]} {key[3]} twice, and each would undo the other. Keep one."
            )
    return list(first.values()), problems


def read(paths: Sequence[str]) -> list[dict[str, Any]]:
    found, problems = examine(paths)
    if problems:
        raise KeelError(problems[0])
    return found
