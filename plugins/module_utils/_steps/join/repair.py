"""Rebuild a node's damaged state, from what is left on its disk or from a join server."""

from __future__ import annotations

from ..._core import formats, layout
from ..._core.model import state
from ..._host.host import Host
from ..._host.store import node_files, revisions
from ..._host.store.node_files import NodeState
from ..executor import Action, Step, change
from ..node.wanted import Wanted


def from_disk(host: Host, wanted: Wanted, node_state: NodeState) -> Step:
    """Returns the state as it then is."""
    if not node_state.config.package:
        # Its saved settings were lost, and the sync service must not find the defaults in their place.
        from ..node import target

        config = formats.dumps(target.node_config(host, wanted, node_state.node, node_state.config))
        node_state = NodeState(node_state.identity, {**node_state.files, state.CONFIG_FILE: config})
    if revisions.read(host) != node_state.files:
        # A damaged revision is nothing to go back to.
        yield Action(lambda: revisions.keep(host, prune=False))
        yield change("rebuild", layout.CURRENT, revisions.switch, host, node_state.files)
    if not node_files.is_saved(host, node_state.identity):
        yield change("rebuild", layout.IDENTITY, node_files.save_identity, host, node_state.identity)
    return node_state
