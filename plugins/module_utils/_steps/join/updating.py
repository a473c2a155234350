"""Bring a node that is in the cluster up to date. Every way of joining ends here."""

from __future__ import annotations

from dataclasses import replace

from ..._core.model import state
from ..._core.rules.sources import Choice
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from ..executor import Action, Report, Step
from ..node import host_firewall, server_remains, standby, standing
from ..node.wanted import Wanted
from ..retiring import tidying
from . import agent, server
from .terms import Access, Terms


def run(
    host: Host, wanted: Wanted, access: Access, terms: Terms, node_state: NodeState, choice: Choice[View] | None
) -> Step:
    # Only a caller that says what the host is to be, or holds a token, may give it a place in the cluster.
    admits = wanted.settings is not None or bool(access.token)

    def as_server(node_state: NodeState, choice: Choice[View] | None = None) -> Step:
        choice = yield from server.find_record(host, node_state, access, choice)
        return (yield from server.update(host, wanted, terms, node_state, choice, admits=admits))

    wanted.check_same_node(node_state.node)
    if node_state.identity.complete and not admits:
        standing.require_member(host, node_state, access.urls)
    if access.origin != state.STANDBY:
        yield Action(lambda: standby.retire(host))
    yield from host_firewall.open_to_servers(host, node_state, wanted.settings)
    if node_state.node.is_server:
        pending = yield from as_server(node_state, choice)
    else:
        pending = yield from agent.update(host, wanted, access, terms, node_state, choice)
    yield Report({"pending": bool(pending)})
    if pending:
        return
    if not node_state.identity.complete:
        yield Action(lambda: node_files.save_identity(host, replace(node_state.identity, complete=True)))
    yield from server_remains.delete(host, access.urls)
    yield from tidying.run(host, lambda: as_server(node_files.require(host)), terms.health_seconds, defer=terms.defer)
