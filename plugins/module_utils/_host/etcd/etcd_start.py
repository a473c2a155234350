"""etcd reads these settings only while it has no data."""

from __future__ import annotations

from ..._core import layout
from ..._core.model.state import Identity
from ..host import Host
from ..linux import files
from ..store import node_files

# A member that came back empty under its old id could elect a leader that lacks an acknowledged write.
LOST = (
    f"This host's etcd member has lost its data in {layout.ETCD_DATA}, and does not start without it. If that is a "
    "disk of its own, mount it. Otherwise bring the other etcd hosts up and run site, which replaces the member "
    "once they have quorum. If they cannot have it, or there are none, run restore."
)


def _text(identity: Identity, cluster: str, state: str) -> str:
    return (
        f"ETCD_INITIAL_CLUSTER={cluster}\n"
        f"ETCD_INITIAL_CLUSTER_STATE={state}\n"
        f"ETCD_INITIAL_CLUSTER_TOKEN={identity.cluster_id}-{identity.epoch}\n"
    )


def _alone(identity: Identity, state: str) -> str:
    return _text(identity, f"{identity.node.name}={identity.node.peer_url}", state)


def allow_founding(host: Host, identity: Identity) -> None:
    files.write(host.disk, layout.ETCD_START, _alone(identity, "new"))


def allow_joining(host: Host, identity: Identity, cluster: str) -> None:
    files.write(host.disk, layout.ETCD_START, _text(identity, cluster, "existing"))


def require_data(host: Host, identity: Identity) -> None:
    """etcd cannot start empty without a cluster to found or a member to ask."""
    files.write(host.disk, layout.ETCD_START, _alone(identity, "existing"))


def is_data_required(host: Host, identity: Identity) -> bool:
    return host.disk.read(layout.ETCD_START) == _alone(identity, "existing")


def has_lost_data(host: Host, identity: Identity) -> bool:
    return identity.node.has_etcd and not node_files.has_etcd_data(host) and is_data_required(host, identity)
