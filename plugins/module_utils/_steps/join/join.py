"""The `join` step, for the module and the standby client alike."""

from __future__ import annotations

from dataclasses import replace

from ..._core import layout
from ..._core.model import state
from ..._core.outcome import Change, Outcome
from ..._host.linux import files
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from ..node import node_request, standby
from ..node.node_request import NodeRequest
from ..restore import superseded


def _starts_anew(request: NodeRequest, own: NodeState) -> bool:
    """After a restore. An agent keeps its identity, unless it has another address by now."""
    if own.node.is_server:
        return own.identity.epoch < request.epoch
    return own.trust.epoch < request.epoch and node_request.at_asked_address(request, own.node) != own.node


def locked(request: NodeRequest, *, dry_run: bool = False) -> Outcome:
    """The caller holds the node lock."""
    own = node_files.load()
    first: tuple[Change, ...] = ()
    if own is not None and _starts_anew(request, own):
        own, first = None, superseded.set_aside(dry_run=dry_run)
    if own is None and dry_run:
        told = node_request.preview("join", request)
        return replace(told, changes=(*first, *told.changes))
    # These need libraries that a blank host gets only in a real run.
    from . import agent, server
    from . import check_mode as rehearse

    choice = None
    if own is None:
        node = node_request.new_node(request)
        own, choice = (server if node.is_server else agent).enrol(request, node)
        first += node_request.first_changes("join", node)
    node_request.check_same_node(request, own.node)
    if request.origin != state.STANDBY and not dry_run:
        standby.retire()
    update = server.update if own.node.is_server else agent.update
    outcome = update(request, own, choice, dry_run=dry_run)
    if dry_run and request.rehearsal is not None:
        outcome = rehearse.run(request, own, outcome)
    if not own.identity.complete and not dry_run and not outcome.values["pending"]:
        node_files.save_identity(replace(own.identity, complete=True))
    return replace(outcome, changes=(*first, *outcome.changes))


def run(request: NodeRequest, *, dry_run: bool) -> Outcome:
    with files.node_lock(dry_run=dry_run):
        # A host with no package at all is told to run prepare.
        if request.package and not dry_run and files.link_target(layout.COMMAND) not in ("", request.package):
            return Outcome(values={"package_outdated": True})
        return locked(request, dry_run=dry_run)
