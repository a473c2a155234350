from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ..._core.errors import KeelError
from .kube import Kube, Object

_MANAGER = "kubekeel"


class UnknownKindError(KeelError):
    """The API does not serve the kind, or not yet."""


def _content(found: Object | None, document: Object) -> Any:
    """Leaves out what controllers may change between two looks."""
    if found is None:
        return None
    metadata = found["metadata"]
    owned = [each.get("fieldsV1") for each in metadata.get("managedFields", []) if each["manager"] == _MANAGER]
    ours = {
        part: {key: metadata.get(part, {}).get(key) for key in document["metadata"].get(part) or ()}
        for part in ("labels", "annotations")
    }
    return {**found, "status": None, "metadata": ours}, owned


def _fields(tree: Object, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, below in tree.items():
        yield (*path, key)
        yield from _fields(below, (*path, key))


def _owned(found: Object) -> set[tuple[str, tuple[str, ...]]]:
    entries = found.get("metadata", {}).get("managedFields", [])
    return {(each["manager"], field) for each in entries for field in _fields(each.get("fieldsV1", {}))}


def is_ours(found: Object, *path: str) -> bool:
    return (_MANAGER, tuple(f"f:{key}" for key in path)) in _owned(found)


@dataclass(frozen=True)
class Trial:
    """Holds the result of the API server's dry run of `document`."""

    document: Object
    # `before` is None for a new object.
    before: Object | None = None
    after: Object | None = None

    @property
    def differs(self) -> bool:
        return self.before is None or _content(self.before, self.document) != _content(self.after, self.document)

    @property
    def editors(self) -> list[str]:
        """Returns the other managers whose values the apply would replace."""
        lost = _owned(self.before or {}) - _owned(self.after or {})
        return sorted({manager for manager, _ in lost} - {_MANAGER})


class Applier:
    def __init__(self, api: Kube) -> None:
        self._api = api
        self._kinds: dict[tuple[str, str], Object] = {}

    def path(self, document: Object) -> str:
        version, kind, metadata = document["apiVersion"], document["kind"], document["metadata"]
        root = f"/{'apis' if '/' in version else 'api'}/{quote(version)}"
        if (version, kind) not in self._kinds:
            served = (self._api.get(root) or {}).get("resources", [])
            self._kinds.update({(version, each["kind"]): each for each in served if "/" not in each["name"]})
        if (version, kind) not in self._kinds:
            raise UnknownKindError(f"the API server serves no {kind} in {version}")
        resource = self._kinds[version, kind]
        space = (
            f"/namespaces/{quote(metadata.get('namespace') or 'default', safe='')}" if resource["namespaced"] else ""
        )
        return f"{root}{space}/{resource['name']}/{quote(metadata['name'], safe=':')}"

    def _send(self, document: Object, query: str = "") -> Object:
        path = f"{self.path(document)}?fieldManager={_MANAGER}&force=true&fieldValidation=Strict{query}"
        answer = self._api.send("PATCH", path, document, "apply-patch+yaml", seconds=60)
        if answer is None:
            raise UnknownKindError(f"the namespace of {self.path(document)} does not exist")
        return answer

    def trial(self, document: Object) -> Trial:
        try:
            before = self._api.get(self.path(document))
            return Trial(document, before, before and self._send(document, "&dryRun=All"))
        except UnknownKindError:
            # An earlier object may define the kind.
            return Trial(document)

    def apply(self, document: Object) -> None:
        self._send(document)
