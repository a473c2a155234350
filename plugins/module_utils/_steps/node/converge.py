"""Bring a node's files and services to a target set: switch, restart, health gate and, if that fails, undo."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence

from ..._core.components import configs, delta, render, units
from ..._core.components.delta import Delta, Observed, Service
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError
from ..._host.linux import commands, containers, late_units, systemd
from ..._host.remote import health
from ..._host.store import node_files, revisions

_GATE_SECONDS = 120
_CRASHES = 2
# A service with no health check of its own must at least stay up this long.
_SETTLE_SECONDS = 1.0
# Between later looks at whether it has crashed.
_ASK_SECONDS = 2.0


def observe() -> Observed:
    statuses = systemd.statuses([units.service(name) for name in units.EVERY])
    services = {}
    for name in units.EVERY:
        status = statuses[units.service(name)]
        services[name] = Service(
            status.active, systemd.fingerprint(status.pid), systemd.is_enabled(units.service(name))
        )
    return Observed(revisions.read(), services, health.balancer_digest(), containers.new_archives())


def plan(target: Revision) -> Delta:
    return delta.plan(observe(), target)


def failure(name: str, what: str) -> KeelError:
    unit = units.service(name)
    return KeelError(f"{unit} {what}. The end of its log:\n{systemd.journal(unit)}")


def gate(names: Sequence[str], lenient: Collection[str] = ()) -> None:
    """Wait until each service is healthy. Those in `lenient` need only run."""
    if not names:
        return
    began = time.monotonic()
    first = now = systemd.statuses([units.service(name) for name in names])
    waiting, asked = list(names), 0.0
    while waiting:
        elapsed = time.monotonic() - began
        if elapsed - asked >= (_ASK_SECONDS if asked else _SETTLE_SECONDS):
            now, asked = systemd.statuses([units.service(name) for name in waiting]), elapsed
        for name in list(waiting):
            status = now[units.service(name)]
            crashes = status.restarts - first[units.service(name)].restarts + status.failed
            if crashes >= _CRASHES or (name == units.BOOT and status.failed):
                raise failure(name, "does not stay up")
            unchecked = name in lenient or name in (units.SYNC, units.VIP)
            if status.active and (asked >= _SETTLE_SECONDS if unchecked else health.is_healthy(name)):
                waiting.remove(name)
            elif elapsed > _GATE_SECONDS:
                raise failure(name, f"was not healthy after {_GATE_SECONDS} s")
        time.sleep(0.34 if waiting else 0)


def _reload_balancer(target: Revision) -> None:
    """HAProxy's old process keeps its open connections until they end."""

    def check() -> None:
        if health.balancer_digest() != configs.haproxy_digest(target.files["haproxy.cfg"]):
            raise UnreachableError("not reloaded")

    systemd.act("reload", [units.service(units.BALANCER)])
    try:
        commands.retry(check, UnreachableError, 15, pause=0.1)
    except UnreachableError:
        raise failure(units.BALANCER, "did not take its new configuration") from None


def _activate(todo: Delta, lenient: Collection[str], also_gated: Collection[str]) -> None:
    systemd.act("stop", map(units.service, todo.stop))
    for name in todo.stop:
        systemd.unlink(units.service(name))
    touched = {*todo.start, *todo.restart}
    for name in (*touched, *todo.enable):
        systemd.link_from_set(units.service(name))
    if touched or todo.stop or any(render.unit_file(name) in todo.files for name in units.EVERY):
        late_units.ensure()
        systemd.reload_definitions()
    if units.DATASTORE in todo.restart and units.APISERVER in todo.restart:
        systemd.act("stop", [units.service(units.APISERVER)])
    if todo.reload_balancer:
        _reload_balancer(todo.target)
    for stage in units.STAGES:
        if stage is units.STAGES[-1] and todo.images:
            containers.import_archives(todo.images)
        systemd.act("restart", [units.service(name) for name in stage if name in touched])
        gate([name for name in stage if name in touched or name in also_gated], lenient)


def _undo(lenient: Collection[str]) -> None:
    previous = Revision(revisions.last_good())
    todo = plan(previous)
    revisions.switch(previous.files)
    revisions.keep()
    _activate(todo, lenient, ())


def apply(todo: Delta, lenient: Collection[str] = (), *, gate_all: bool = False) -> None:
    # A run that was killed between its switch and its gate has left the gate to us.
    unproven = todo.target.units if gate_all or revisions.is_unverified() else ()
    if todo.files:
        # A node that has not finished joining has no proven set to go back to.
        revisions.switch(todo.target.files, undoable=node_files.has_joined())
    try:
        _activate(todo, lenient, unproven)
    except KeelError as error:
        if not revisions.is_unverified():
            raise KeelError(f"{error}\nCorrect the cause, and run again.") from None
        try:
            _undo(lenient)
        except KeelError as second:
            raise KeelError(f"{error}\nThe previous configuration was put back, but then {second}") from None
        raise KeelError(
            f"{error}\nThe previous configuration was put back and runs again. Correct the setting, and run again."
        ) from None
    revisions.keep()


def apply_in_background(target: Revision, *, server: bool) -> None:
    """For the sync service, which has no gate to offer and so leaves a set on trial as it is."""
    seen = observe()
    enabled = [name for name, service in seen.services.items() if service.enabled]
    todo = delta.plan(seen, target).in_background(server=server, enabled=enabled)
    if todo.files:
        revisions.switch(target.files)
    _activate(todo, health.NEED_CLUSTER, ())
