from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model import state
from ..._core.model.state import Identity, NodeConfig, Peer
from ..._core.pki import leaves, node_certificates
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.store import aside, node_files, revisions
from . import standby, target
from .wanted import Wanted


def _carried_before(host: Host) -> dict[str, Any]:
    """A node that enrols again keeps the settings that were carried over on it."""
    with contextlib.suppress(KeelError):
        return formats.loads(NodeConfig, host.disk.read(layout.current(state.CONFIG_FILE)), state.CONFIG_FILE).adopted
    return {}


def record(
    host: Host,
    wanted: Wanted,
    node: Peer,
    view: View,
    certificates: Mapping[str, str] | None,
    origin: str,
    *,
    keeps_data: bool = False,
    carried: dict[str, Any] | None = None,
) -> None:
    """The caller holds the node lock. A server brings no `certificates`, since it holds the CAs."""
    if certificates is None:
        node_files.password(host, create=True)
        certificates = node_certificates.issue(leaves.of(node, view.record.settings), view.record, host.clock.now())
    if origin != state.STANDBY:
        standby.stop(host)
    if not keeps_data:
        aside.move_etcd_data(host)
    carried = view.record.carried.for_node(node.name, carried or _carried_before(host))
    config = target.node_config(host, wanted, node, NodeConfig.first(view.record, node, carried))
    # The earlier revision is nothing to go back to.
    revisions.keep(host, prune=False)
    revisions.switch(host, target.with_certificates(host, node, config, view, certificates).files)
    node_files.save_identity(host, Identity(node, view.record.cluster_id, view.record.epoch, origin))
