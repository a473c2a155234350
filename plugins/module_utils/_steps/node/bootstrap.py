from __future__ import annotations

from collections.abc import Mapping

from ..._core.errors import KeelError
from ..._core.model import roles, state
from ..._host.host import Host
from ..._host.store import node_files
from .. import on_node
from ..executor import Step, Then
from ..join.join import Join
from ..join.terms import Access
from . import blank_host, claim
from .wanted import Wanted


def run(
    host: Host, wanted: Wanted, token: str, authorities: Mapping[str, str], passphrase: str, *, whole_node: bool
) -> Step:
    """Unless `whole_node`, it returns as soon as others can join, and `join` starts the rest of this host."""

    def found() -> Step:
        # These need libraries that a blank host gets from `prepare`.
        from ..cluster import cluster_config
        from . import founding

        yield from founding.run(host, wanted, token, authorities, passphrase)
        if whole_node:
            yield from Join(host, wanted, Access(wanted.join_urls, token, origin=state.FOUNDED)).under_lock()
            yield from cluster_config.admit_administrators(host)

    def step() -> Step:
        node_state = node_files.load(host)
        if node_state is None:
            if roles.ETCD not in wanted.roles:
                raise KeelError("Only an etcd host can found a cluster. Give it the role server or etcd.")
            claim.check(host, blank_host.founder(host, wanted).label)
            yield Then(found, lambda: blank_host.expected(host, "found", wanted))
        elif node_state.identity.origin == state.FOUNDED:
            yield from found()
        else:
            raise KeelError.unchanged(
                f"It has already joined the cluster {node_state.trust.name}, and a node founds or joins only once.",
                "To found a new cluster here, reset the host first, which deletes its data and automatic snapshots.",
            )

    return on_node.locked(host, step())
