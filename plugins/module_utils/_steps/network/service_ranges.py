from __future__ import annotations

from collections.abc import Iterable

from ..._core.errors import KeelError
from ..._core.model.state import Peer
from ..._core.model.stored_settings import ClusterSettings
from ..._core.rules import service_ranges
from ..._host.remote.kube import Kube

PATH = "/apis/networking.k8s.io/v1/servicecidrs"


def added(api: Kube) -> dict[str, tuple[str, ...]] | None:
    """Returns None if the API does not tell. Every node may ask, as kube-proxy."""
    try:
        return service_ranges.added((api.get(PATH, seconds=5) or {}).get("items") or ())
    except (KeelError, OSError):
        return None


def added_ranges(api: Kube, otherwise: tuple[str, ...] = ()) -> tuple[str, ...]:
    found = added(api)
    return otherwise if found is None else tuple(sorted({cidr for cidrs in found.values() for cidr in cidrs}))


def overlaps(api: Kube, shared: ClusterSettings, nodes: Iterable[Peer]) -> tuple[service_ranges.Overlap, ...]:
    return tuple(service_ranges.overlaps(added(api) or {}, shared, {node.name: node.ips for node in nodes}))
