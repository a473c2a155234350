"""Tells where the volumes of a node that leaves stay."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator

from ..._core.addons import catalog
from ..._core.errors import KeelError
from ..._core.prose import first_few
from ..._host.linux.disk import Disk
from ..._host.remote.kube import Kube, Object

_LISTED = 20


def on_disk(disk: Disk) -> list[str]:
    return [catalog.VOLUMES] if disk.glob(catalog.VOLUMES, "*") else []


def _nodes_of(volume: Object) -> Iterator[str]:
    for term in volume["spec"].get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", ()):
        for each in (*term.get("matchExpressions", ()), *term.get("matchFields", ())):
            if each["key"] in ("kubernetes.io/hostname", "metadata.name") and each["operator"] == "In":
                yield from each["values"]


def _place(volume: Object) -> str:
    spec = volume["spec"]
    if not (path := (spec.get("hostPath") or spec.get("local") or {}).get("path")):
        return ""
    claim = spec.get("claimRef")
    return f"{path} ({claim['namespace']}/{claim['name']})" if claim else str(path)


def left_behind(api: Kube, nodes: Collection[str]) -> list[str]:
    """Asks the API, which also knows of a host that is down. A removal must work without it."""
    found: dict[str, list[str]] = {}
    with contextlib.suppress(KeelError):
        for volume in filter(_place, api.items("/api/v1/persistentvolumes")):
            for node in set(_nodes_of(volume)).intersection(nodes):
                found.setdefault(node, []).append(_place(volume))
    return [
        f"The data of {len(places)} volume(s) stays on {node}: {first_few(places, _LISTED)}. A pod that needs one "
        "waits until a node of that name has joined again, or until you delete its claim."
        for node, places in sorted(found.items())
    ]
