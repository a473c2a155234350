"""Found a cluster on this host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._core.errors import KeelError
from ..._core.model import roles, state
from ..._host.host import Host
from ..._host.store import node_files
from .. import on_node
from ..executor import Step, Then
from ..join import join
from . import claim, node_request
from .node_request import NodeRequest


def run(host: Host, request: NodeRequest, authorities: Mapping[str, str], passphrase: str, *, whole_node: bool) -> Step:
    """Unless `whole_node`, it returns as soon as others can join, and `join` starts the rest of this host."""
    request = replace(request, origin=state.FOUNDED)

    def found() -> Step:
        # These need libraries that a blank host gets from `prepare`.
        from ..cluster import cluster_config
        from . import founding

        yield from founding.run(host, request, authorities, passphrase)
        if whole_node:
            yield from join.under_lock(host, request)
            yield from cluster_config.admit_administrators(host)

    def step() -> Step:
        node_state = node_files.load(host)
        if node_state is None:
            if roles.ETCD not in request.roles:
                raise KeelError("Only an etcd host can found a cluster. Give it the role server or etcd.")
            claim.check(host, node_request.founder(host, request).label)
            yield Then(found, lambda: node_request.expected_of_blank_host(host, "found", request))
        elif node_state.identity.origin == state.FOUNDED:
            yield from found()
        else:
            raise KeelError.unchanged(
                f"It has already joined the cluster {node_state.trust.name}, and a node founds or joins only once.",
                "To found a new cluster here, reset the host first, which deletes its data and automatic snapshots.",
            )

    return on_node.locked(host, step())
