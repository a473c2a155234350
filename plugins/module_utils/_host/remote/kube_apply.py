"""Server-side apply, for objects of any kind."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

from ..._core.errors import KeelError
from .kube import Kube, Object

_MANAGER = "kubekeel"


class UnknownKindError(KeelError):
    """The API does not serve the kind, or not yet."""


def _content(found: Object | None, document: Object) -> Any:
    """Without what controllers may change between two looks."""
    if found is None:
        return None
    metadata = found["metadata"]
    owned = [each.get("fieldsV1") for each in metadata.get("managedFields", []) if each["manager"] == _MANAGER]
    marks = {
        part: {key: metadata.get(part, {}).get(key) for key in document["metadata"].get(part) or ()}
        for part in ("labels", "annotations")
    }
    return {**found, "status": None, "metadata": marks}, owned


class Applier:
    def __init__(self, api: Kube) -> None:
        self._api = api
        self._kinds: dict[tuple[str, str], Object] = {}

    def _path(self, document: Object) -> str:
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

    def apply(self, document: Object, *, dry_run: bool) -> bool:
        """Returns whether the object changes."""
        path = self._path(document)
        before = self._api.get(path)
        if before is None and dry_run:
            return True
        query = f"fieldManager={_MANAGER}&force=true&fieldValidation=Strict" + ("&dryRun=All" if dry_run else "")
        after = self._api.send("PATCH", f"{path}?{query}", document, "apply-patch+yaml", seconds=60)
        if after is None:
            raise UnknownKindError(f"the namespace of {path} does not exist")
        return bool(_content(before, document) != _content(after, document))
