from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..module_utils._core import documents, limits, values
from ..module_utils._core.errors import KeelError

_SUFFIXES = (".yaml", ".yml", ".json")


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


def _objects(path: Path) -> Iterator[dict[str, Any]]:
    limits.require(path.stat().st_size, 0)
    for number, document in enumerate(documents.load_all(documents.decoded(path.read_bytes())), 1):
        for each in values.unlisted([document]):
            if not values.is_object(each):
                raise ValueError(f"has no apiVersion, kind or metadata.name as text in its document {number}. Add it.")
            yield each


def examine(paths: Sequence[str]) -> tuple[list[dict[str, Any]], list[str]]:
    """Returns the objects in order, and each file's problem."""
    found: list[dict[str, Any]] = []
    problems = []
    for word in paths:
        at: str | Path = word
        try:
            earlier = len(found)
            for at in _files(word):
                found += _objects(at)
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
