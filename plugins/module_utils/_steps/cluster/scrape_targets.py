"""Keep the Services of keel_monitoring in step with the cluster's members."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.components import scraping
from ..._core.errors import UnreachableError
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import Peer
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube_apply import Applier
from ..executor import Step, change
from . import manifests

_SERVICES = "/api/v1/namespaces/kube-system/services"


def run(host: Host, objects: manifests.Objects, shared: ClusterSettings, nodes: Sequence[Peer]) -> Step:
    wanted = [document for target in scraping.targets(shared) for document in scraping.objects(target, nodes)]
    yield from objects.apply(wanted)
    listed = host.clock.retry(
        lambda: list(host.kube.items(_SERVICES, labelSelector=scraping.LABEL)), UnreachableError, manifests.SECONDS
    )
    for name in sorted({each["metadata"]["name"] for each in listed} - {each["metadata"]["name"] for each in wanted}):
        # A Service's Endpoints go with it.
        yield change("delete", f"Service kube-system/{name}", host.kube.send, "DELETE", f"{_SERVICES}/{name}")


def follow(host: Host, shared: ClusterSettings, nodes: Sequence[Peer]) -> None:
    """The sync service calls this, since nodes also come and go without `site`."""
    for target in scraping.targets(shared):
        service, endpoints = scraping.objects(target, nodes)
        if host.kube.get(kube.path_of(service)) is not None:
            Applier(host.kube).apply(endpoints)
