"""Found a cluster on this host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._core.errors import KeelError
from ..._core.model import roles, state
from ..._core.outcome import Outcome
from ..._host.linux import files
from ..._host.store import node_files
from ..join import join
from . import claim, node_request
from .node_request import NodeRequest


def run(
    request: NodeRequest, authorities: Mapping[str, str], passphrase: str, *, whole_node: bool, dry_run: bool
) -> Outcome:
    """Unless `whole_node`, it returns as soon as others can join, and `join` starts the rest of this host."""
    request = replace(request, origin=state.FOUNDED)
    with files.node_lock(dry_run=dry_run):
        own = node_files.load()
        if own is not None and own.identity.origin != state.FOUNDED:
            raise KeelError.unchanged(
                f"It has already joined the cluster {own.trust.name}, and a node founds or joins only once.",
                "To found a new cluster here, reset the host first, which deletes its data and its snapshots.",
            )
        if own is None:
            if roles.ETCD not in request.roles:
                raise KeelError("Only an etcd host can found a cluster. Give it the role server or etcd.")
            claim.check(node_request.new_node(request).label)
            if dry_run:
                return node_request.preview("found", request)
        outcome = Outcome()
        if not dry_run:
            # It needs libraries that a blank host gets only in a real run.
            from . import founding

            outcome = founding.run(request, own, authorities, passphrase)
        if not whole_node:
            return outcome
        rest = join.locked(request, dry_run=dry_run)
        return replace(rest, changes=(*outcome.changes, *rest.changes))
