"""The `join` step, for the module and the standby client alike. It picks the mode; each has a file of its own."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..._core import layout
from ..._core.model import state
from ..._core.rules.sources import Choice
from ..._host.host import Host
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import on_node
from ..executor import Action, Report, Step, Then
from ..node import node_request, standby
from ..node.node_request import NodeRequest
from ..restore import superseded

if TYPE_CHECKING:
    from ..._host.etcd.datastore import View


def _starts_anew(request: NodeRequest, node_state: NodeState) -> bool:
    """After a restore. An agent keeps its identity, unless it has another address by now."""
    node = node_state.node
    if node.is_server:
        return node_state.identity.epoch < request.epoch
    return node_state.trust.epoch < request.epoch and node_request.at_asked_address(request, node) != node


def _update(host: Host, request: NodeRequest, node_state: NodeState, choice: Choice[View] | None = None) -> Step:
    # These need libraries that a blank host gets from `prepare`.
    from . import agent, server

    node_request.check_same_node(request, node_state.node)
    if request.origin != state.STANDBY:
        yield Action(lambda: standby.retire(host))
    pending = yield from (server if node_state.node.is_server else agent).update(host, request, node_state, choice)
    yield Report({"pending": bool(pending)})
    if not node_state.identity.complete and not pending:
        yield Action(lambda: node_files.save_identity(host, replace(node_state.identity, complete=True)))


def _enrol(host: Host, request: NodeRequest) -> Step:
    from . import enrolment

    choice = yield from enrolment.run(host, request, node_request.new_node(host, request))
    yield from _update(host, request, node_files.require(host), choice)


def under_lock(host: Host, request: NodeRequest) -> Step:
    """The caller holds the node lock."""
    node_state = node_files.load(host)
    if node_state is not None and not _starts_anew(request, node_state):
        yield from _update(host, request, node_state)
        return
    if node_state is not None:
        yield from superseded.move_aside(host)
    yield Then(lambda: _enrol(host, request), lambda: node_request.expected_of_blank_host(host, "join", request))


def run(host: Host, request: NodeRequest) -> Step:
    def outdated() -> Step:
        yield Report({"package_outdated": True})

    def step() -> Step:
        # A host with no package at all is told to run prepare.
        if request.package and host.disk.link_target(layout.COMMAND) not in ("", request.package):
            yield Then(outdated, lambda: under_lock(host, request))
        else:
            yield from under_lock(host, request)

    return on_node.locked(host, step())
