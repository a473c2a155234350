"""The `join` step, for the module and the standby client alike. It picks the mode; each has a file of its own."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..._core import layout
from ..._core.model import state, tokens
from ..._core.outcome import Change
from ..._core.rules.sources import Choice
from ..._host.host import Host
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import on_node
from ..executor import Action, Report, Step, Then
from ..node import host_firewall, node_request, salvage, standby
from ..node.node_request import NodeRequest
from ..node.salvage import Salvaged
from ..restore import superseded
from . import repair

if TYPE_CHECKING:
    from ..._host.etcd.datastore import View


def _starts_anew(host: Host, request: NodeRequest, found: Salvaged) -> bool:
    """After a restore. An agent keeps its identity, unless it has another address by now."""
    node = found.identity.node
    if node.is_server or found.node_state is None:
        return found.identity.epoch < request.epoch
    return found.node_state.trust.epoch < request.epoch and node_request.at_asked_address(host, request, node) != node


def _was_removed(host: Host, request: NodeRequest, node_state: NodeState | None) -> bool:
    """Its keys may be out of date, and its etcd data is. An agent has neither, and only enrols again."""
    if node_state is None or not (request.token and node_state.node.is_server and node_state.identity.complete):
        return False
    from ..node import standing

    return standing.is_forgotten(host, node_state, request.all_urls, request.pin or tokens.parse(request.token).pin)


def _update(host: Host, request: NodeRequest, node_state: NodeState, choice: Choice[View] | None = None) -> Step:
    # These need libraries that a blank host gets from `prepare`.
    from ..node import server_remains, standing
    from ..retiring import tidying
    from . import agent, server

    node_request.check_same_node(request, node_state.node)
    if node_state.identity.complete and not request.admits:
        standing.require_member(host, node_state, request.all_urls)
    if request.origin != state.STANDBY:
        yield Action(lambda: standby.retire(host))
    yield from host_firewall.open_to_servers(host, node_state, request.settings)
    pending = yield from (server if node_state.node.is_server else agent).update(host, request, node_state, choice)
    yield Report({"pending": bool(pending)})
    if not node_state.identity.complete and not pending:
        yield Action(lambda: node_files.save_identity(host, replace(node_state.identity, complete=True)))
    if not pending:
        yield from server_remains.delete(host, request.all_urls)
        yield from tidying.run(host, request, lambda: server.update(host, request, node_files.require(host), None))


def _enrol(host: Host, request: NodeRequest) -> Step:
    from . import enrolment

    # What is wrong with these needs no wait for a server.
    node_request.new_name(host, request)
    choice = yield from enrolment.run(host, request)
    yield from _update(host, request, node_files.require(host), choice)


def _enrol_again(host: Host, request: NodeRequest, found: Salvaged) -> Step:
    """For a node that has lost its keys, or needs a server's. It keeps its etcd data."""
    node = node_request.followed(host, request, found.identity.node)

    def enrol() -> Step:
        from . import enrolment

        choice = yield from enrolment.run(host, request, node, found.identity)
        yield from _update(host, request, node_files.require(host), choice)

    def expected() -> Step:
        return node_request.expected_of_blank_host(host, "join", replace(request, roles=node.roles))

    if request.defer:
        yield Report({"pending": True})
    else:
        yield Then(enrol, expected)


def _follow(host: Host, request: NodeRequest, found: Salvaged, node_state: NodeState) -> Step:
    node = node_request.followed(host, request, node_state.node)
    if node == node_state.node:
        yield from _update(host, request, node_state)
        return
    from ..cluster import drain_check
    from . import changing

    node_request.check_same_node(request, node)
    changing.check_not_a_clone(host, node_state)
    if node_state.node.runs_pods and not node.runs_pods:
        drain_check.require_no_loss(host, [drain_check.Drain(node.name, request.drain_discard)], ends_all=True)
    if request.defer or (node.is_server and not node_state.node.is_server):
        yield from _enrol_again(host, request, found)
        return
    changed = yield from changing.run(host, node_state, node, request.drain_seconds)
    yield Then(lambda: _update(host, request, changed), _rendered_anew)


def _rendered_anew() -> Step:
    yield Change("write", layout.CURRENT)
    yield Change("restart", "the services whose files then differ")
    yield Report({"pending": False})


def under_lock(host: Host, request: NodeRequest) -> Step:
    """The caller holds the node lock."""
    found = salvage.examine(host)
    if found is None or _starts_anew(host, request, found) or _was_removed(host, request, found.node_state):
        if found is not None:
            yield from superseded.move_aside(host)
        yield Then(lambda: _enrol(host, request), lambda: node_request.expected_of_blank_host(host, "join", request))
        return
    node_state = found.node_state
    if found.damage:
        repair.check_request(request, found)
    if node_state is None:
        yield from _enrol_again(host, request, found)
    elif found.damage:
        rebuilt = yield from repair.from_disk(host, request, node_state)
        yield Then(lambda: _follow(host, request, found, rebuilt), _rendered_anew)
    else:
        yield from _follow(host, request, found, node_state)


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
