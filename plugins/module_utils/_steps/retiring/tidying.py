"""This follows each update of a node, so that any playbook finishes what a killed run or an earlier release left."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from ..._core.errors import UnreachableError
from ..._core.rules import retirement
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching
from ..adoption import etcd_home
from ..executor import Report, Step, Then
from . import scrubbing, sweeping

# Each takes etcd's data out of a place where something else could delete it. They need libraries, unlike `hooks`.
_MOVES = (etcd_home,)


def _view(host: Host, store: Datastore, node_state: NodeState) -> View | None:
    """Returns None without the datastore, which the update has reported, or if the node is behind the record."""
    try:
        view = host.clock.retry(store.view, UnreachableError, 10)
    except UnreachableError:
        return None
    return view if view.record.rotation == node_state.trust.rotation else None


def run(host: Host, update: Callable[[], Step], health_seconds: int, *, defer: bool) -> Step:
    """`update` brings the node up to date once more."""
    node_state = node_files.require(host)
    for move in _MOVES:
        yield from move.unfinished(host)
    moves = [move for move in _MOVES if move.is_exposed(host, node_state)]
    is_due = node_state.node.has_etcd and (moves or retirement.generation_to_scrub(node_state.trust))
    with fetching.connected(host, node_state) if is_due else contextlib.nullcontext() as store:
        if store is None or (view := _view(host, store, node_state)) is None:
            yield from sweeping.run(host, node_state)
            return
        own = [each for each in scrubbing.left(host, store, view) if each.peer_url == node_state.node.peer_url]
        if defer and (own or moves):
            # A move and a scrub both pause the member, so servers take them in turn.
            yield Report({"pending": True})
            return
        for move in moves:
            yield from move.run(host, node_state, store, view, health_seconds)
            if not move.is_exposed(host, node_state):
                # The units' sandboxes may name the old place.
                yield Then(update)
        yield from sweeping.run(host, node_state, is_unscrubbed=bool(own))
        for member in own:
            yield from scrubbing.run(host, node_state, store, view, member)
