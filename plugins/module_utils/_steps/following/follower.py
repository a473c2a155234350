"""An agent takes the cluster's package whenever that changes. One that a playbook has given it stays until then."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import replace

from ..._core.components import units
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.following import FAILED, PROVEN, TRYING, Following
from ..._core.rules import sources
from ..._host.host import Host
from ..._host.remote import health
from ..._host.store import node_files, node_lock, node_package, revisions
from ..._host.store.node_files import NodeState
from .. import fetching
from ..join import agent
from ..node import confirming
from . import trial_unit

_LOG = logging.getLogger(__name__)
_LOCK_SECONDS = 5


def _working_services(host: Host, node_state: NodeState) -> list[str]:
    names = Revision(node_state.files).units
    statuses = host.systemd.statuses([units.service(name) for name in names]).values()
    return [name for name, status in zip(names, statuses) if status.active and health.is_healthy(host, name)]


def _follow_cluster(host: Host, node_state: NodeState) -> None:
    """The node renders its files from a server's answer and, unless it is on trial, confirms what it runs."""
    choice = fetching.fetch(host, node_state)
    if choice.source == sources.DISK:
        raise UnreachableError(choice.passed_over[0].reason)
    with contextlib.suppress(confirming.UnconfirmedError):
        agent.follow(host, node_state, choice.answer)


def _begin(host: Host, node_state: NodeState, note: Following, content: bytes, judge: str) -> None:
    """The package `judge` runs the trial. The caller holds the node lock."""
    try:
        installed = node_package.install(host.disk, content)
    except (KeelError, OSError) as error:
        node_package.save_note(host.disk, note.failing(FAILED, str(error), host.clock.now()))
        _follow_cluster(host, node_state)
        raise KeelError(f"The cluster's package cannot be installed. {error}") from None
    _LOG.info("Trying the cluster's package, %s", installed)
    trial_unit.install(host, judge or installed)
    node_package.save_note(host.disk, note)
    host.systemd.act("start", [trial_unit.NAME])


def _check_at_rest(host: Host, node_state: NodeState, seen: Following) -> None:
    is_as_seen = revisions.read(host) == node_state.files and node_package.note(host.disk) == seen
    if not is_as_seen or seen.is_under_way or revisions.is_unverified(host) or trial_unit.is_active(host):
        raise KeelError("Another change to this node is not finished, so the cluster's package must wait.")


def _take(host: Host, node_state: NodeState, seen: Following, digest: str, judge: str) -> None:
    _check_at_rest(host, node_state, seen)
    content = fetching.program_client(host, node_state).package(digest)
    with node_lock.held(host, seconds=_LOCK_SECONDS):
        _check_at_rest(host, node_state, seen)
        note = replace(seen, package=node_state.config.package).trying(digest, _working_services(host, node_state))
        _begin(host, node_state, note, content, judge)


def _attend_trial(host: Host) -> None:
    """The new package's proof is that it follows the cluster, and could therefore take the next package too."""
    with node_lock.held(host, seconds=_LOCK_SECONDS):
        note, node_state = node_package.note(host.disk), node_files.require(host)
        if note.is_under_way and not trial_unit.is_active(host):
            host.systemd.act("start", [trial_unit.NAME])
        elif note.stage == TRYING and node_state.config.package == node_package.path_of(note.tried):
            fetching.program_client(host, node_state).package_digest()
            _follow_cluster(host, node_state)
            node_package.save_note(host.disk, replace(note, stage=PROVEN))


def turn(host: Host, node_state: NodeState) -> None:
    note, running = node_package.note(host.disk), node_state.config.package
    if note.is_under_way:
        _attend_trial(host)
        return
    digest, is_given = fetching.program_client(host, node_state).package_digest(), note.package != running
    if not (digest or is_given):
        return
    if is_given or digest == note.settled or digest == node_package.digest_of(host.disk, running):
        if note != Following(running, digest):
            with node_lock.held(host, seconds=_LOCK_SECONDS):
                if node_package.note(host.disk) == note:
                    node_package.save_note(host.disk, Following(running, digest))
    elif not note.is_paused(digest, host.clock.now()):
        _take(host, node_state, note, digest, running)


def at_once(host: Host, judge: str) -> str:
    """An operator's command neither waits out a pause nor keeps a playbook's package. Returns what the node runs."""
    node_state = node_files.require(host)
    if node_state.node.is_server:
        raise KeelError("A server gets its package from a playbook. Run site.")
    digest = fetching.program_client(host, node_state).package_digest()
    if not digest:
        raise KeelError("The cluster has no package, since most servers do not run the same one. Run site on them.")
    if digest != node_package.digest_of(host.disk, node_state.config.package):
        _take(host, node_state, node_package.note(host.disk), digest, judge)
        while (note := node_package.note(host.disk)).is_under_way:
            host.clock.sleep(1)
        if note.failed:
            raise KeelError(f"The cluster's package failed, and this node is back on its own. {note.problem}")
    return node_files.require(host).config.package
