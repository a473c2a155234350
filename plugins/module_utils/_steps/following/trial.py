"""The old package runs the new one's trial, as a unit that outlives the sync service and a power cut."""

from __future__ import annotations

import logging
from dataclasses import replace

from ..._core import layout
from ..._core.components import render, units
from ..._core.components.render import Revision
from ..._core.errors import KeelError
from ..._core.model.following import FAILED, PROVEN, TRYING, UNDOING, Following
from ..._host.host import Host
from ..._host.linux import files, unit_links
from ..._host.remote import health
from ..._host.store import node_lock, node_package, revisions
from .. import executor
from ..executor import Step
from ..node import converge, gate
from ..node.gate import Gate
from . import trial_unit

_LOG = logging.getLogger(__name__)
_SYNC = units.service(units.SYNC)
_PROOF_SECONDS = 180
# The new sync service must stay up for this long, so that each of its jobs has had a turn.
_STEADY_SECONDS = 12


def _runs(host: Host, package: str) -> bool:
    """The node's state is not parsed, because the new package may have rewritten it in a later format."""
    return package in host.disk.read(layout.current(render.unit_file(units.SYNC)))


def _is_on_trial(host: Host, package: str) -> bool:
    """A playbook that reaches the node meanwhile ends the trial with a health gate of its own."""
    return revisions.is_unverified(host) and _runs(host, package)


def _switch(host: Host, old: str, new: str) -> None:
    """Only the package's path changes here. The new sync service then renders the files in its own way."""
    revisions.switch(host, {name: text.replace(old, new) for name, text in revisions.read(host).items()}, undoable=True)


def _restart_sync(host: Host) -> None:
    host.systemd.reload_definitions()
    host.systemd.act("restart", [_SYNC])


def _await_proof(host: Host, package: str) -> None:
    began, restarts = host.clock.monotonic(), host.systemd.statuses([_SYNC])[_SYNC].restarts
    while _is_on_trial(host, package):
        elapsed, status = host.clock.monotonic() - began, host.systemd.statuses([_SYNC])[_SYNC]
        if status.restarts > restarts:
            raise gate.failure(host, units.SYNC, "does not stay up")
        if status.active and elapsed >= _STEADY_SECONDS and node_package.note(host.disk).stage == PROVEN:
            return
        if elapsed > _PROOF_SECONDS:
            raise gate.failure(host, units.SYNC, f"has not followed the cluster after {_PROOF_SECONDS} s")
        host.clock.sleep(1)


def _check_services(host: Host, note: Following) -> None:
    revision = Revision(revisions.read(host))
    # The sync service has rendered its own unit anew, and never restarts itself.
    if host.systemd.statuses([_SYNC])[_SYNC].fingerprint != revision.fingerprint(units.SYNC):
        _restart_sync(host)
    Gate().wait(host, [name for name in note.watched if name in revision.units])


def _try(host: Host, note: Following, package: str) -> None:
    with node_lock.held(host):
        if _runs(host, note.package):
            _switch(host, note.package, package)
        if _is_on_trial(host, package):
            # After a kill, the proof may be that of a sync service which was never restarted.
            node_package.save_note(host.disk, replace(note, stage=TRYING))
            _restart_sync(host)
    _await_proof(host, package)
    with node_lock.held(host):
        if _is_on_trial(host, package):
            _check_services(host, note)
            revisions.keep(host)
        if not _runs(host, package):
            node_package.save_note(host.disk, Following(note.package, note.settled))
            return
        # A link to any other package is the work of a playbook, which is about to switch the node to that one.
        if host.disk.link_target(layout.COMMAND) == note.package:
            files.link(host.disk, layout.COMMAND, package)
        node_package.save_note(host.disk, Following(package, note.tried))
        _LOG.info("This node now runs the cluster's package, %s", package)


def _restore_services(host: Host, note: Following) -> Step:
    """It starts nothing that was stopped before the trial."""
    todo = converge.plan(host, Revision(revisions.read(host)))
    start = tuple(name for name in todo.start if name in note.watched and name != units.SYNC)
    yield converge.action(host, replace(todo, start=start, enable=()), Gate(lenient=health.NEED_CLUSTER))


def _go_back(host: Host, note: Following, package: str) -> None:
    if _is_on_trial(host, package):
        previous = revisions.last_good(host)
        # The old package does not know the units that the new one has added.
        added = [name for name in revisions.read(host) if name.startswith("units/") and name not in previous]
        host.systemd.act("stop", [_SYNC])
        for unit in (name.removeprefix("units/") for name in added):
            host.systemd.act("stop", [unit])
            unit_links.unlink(host, unit)
        revisions.switch(host, previous)
    if _runs(host, note.package):
        revisions.keep(host)
        try:
            executor.execute(_restore_services(host, note))
        except KeelError as error:
            _LOG.warning("%s", error)
    # The sync service's first turn tells the cluster of the failure.
    _restart_sync(host)


def run(host: Host) -> None:
    """It may be killed anywhere: systemd starts it again, and the note and the config revision say how far it was."""
    with node_lock.held(host):
        note = node_package.note(host.disk)
    package = node_package.path_of(note.tried)
    if note.stage in (TRYING, PROVEN):
        try:
            _try(host, note, package)
        except node_lock.NodeBusyError:
            raise
        except (KeelError, OSError) as error:
            _LOG.error("Going back from %s: %s", package, error)
            with node_lock.held(host):
                node_package.save_note(host.disk, note.failing(UNDOING, str(error), host.clock.now()))
    with node_lock.held(host):
        note = node_package.note(host.disk)
        if note.stage == UNDOING:
            _go_back(host, note, package)
            node_package.save_note(host.disk, replace(note, stage=FAILED))
        unit_links.unlink(host, trial_unit.NAME)
