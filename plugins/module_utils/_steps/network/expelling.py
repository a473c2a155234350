"""A revoked node's Node may stay. This mark on it has every other node drop its peer and its routes."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.network import tunnels
from ..._core.network.tunnels import Nodes, Notice
from ..._core.revocation.section import NODE
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import kube


def run(host: Host, store: Datastore, view: View, nodes: Nodes) -> Iterator[str]:
    """Yields the names that it has marked. A node that is admitted again writes its own notice over the mark."""
    for name in (each.name for each in view.record.revocations if each.kind == NODE and each.name in nodes):
        if not nodes[name].notice.is_revoked and store.member(name)[0] is None:
            host.kube.patch(f"{kube.NODES}/{name}", tunnels.patch(Notice(is_revoked=True)))
            yield name
