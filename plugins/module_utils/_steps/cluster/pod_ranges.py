from __future__ import annotations

import contextlib

from ..._core.errors import KeelError
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import Peer
from ..._core.rules import node_ranges
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.store import node_files


def _count_nodes(host: Host, but: str) -> int:
    """Fetches one item only, since a join must not cost more in a large cluster."""
    # The first nodes join before there is an API server.
    with contextlib.suppress(KeelError):
        page = host.kube.get(f"{kube.NODES}?limit=1", seconds=2) or {}
        count = len(page.get("items", ())) + page.get("metadata", {}).get("remainingItemCount", 0)
        return int(count - (host.kube.node(but, seconds=2) is not None))
    return 0


def shortage(host: Host, store: Datastore, shared: ClusterSettings, node: Peer) -> str:
    """A member counts before it has registered, and a Node also if it is no member's."""
    own = node_files.require(host)
    members = sum(each.node.runs_pods for name, each in store.members().items() if name != node.name)
    others = max(members, _count_nodes(host, node.name))
    return node_ranges.shortage(shared, own.config.settings.controller_manager_args, others + 1)
