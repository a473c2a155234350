"""Bring a node's files and services to a config revision: switch, restart, health gate and, if that fails, undo."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..._core.components import configs, delta, render, units
from ..._core.components.delta import Delta, Observed, Service
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError
from ..._host.host import Host
from ..._host.linux import late_units, unit_links
from ..._host.remote import health
from ..._host.store import images, node_files, revisions
from ..executor import Action

_GATE_SECONDS = 120
_CRASHES = 2
# A service with no health check of its own must at least stay up this long.
_SETTLE_SECONDS = 1.0
# Between later looks at whether it has crashed.
_ASK_SECONDS = 2.0


def observe(host: Host) -> Observed:
    statuses = host.systemd.statuses([units.service(name) for name in units.EVERY])
    services = {
        name: Service(status.active, status.fingerprint, unit_links.is_enabled(host, unit))
        for name, (unit, status) in zip(units.EVERY, statuses.items())
    }
    return Observed(revisions.read(host), services, host.network.balancer_digest(), images.new_archives(host))


def plan(host: Host, target: Revision) -> Delta:
    return delta.plan(observe(host), target)


def failure(host: Host, name: str, what: str) -> KeelError:
    unit = units.service(name)
    return KeelError(f"{unit} {what}. The end of its log:\n{host.systemd.journal(unit)}")


def _gate(host: Host, names: Sequence[str], lenient: Collection[str]) -> None:
    """Wait until each service is healthy. Those in `lenient` need only run."""
    if not names:
        return
    began = host.clock.monotonic()
    first = now = host.systemd.statuses([units.service(name) for name in names])
    waiting, asked = list(names), 0.0
    while waiting:
        elapsed = host.clock.monotonic() - began
        if elapsed - asked >= (_ASK_SECONDS if asked else _SETTLE_SECONDS):
            now, asked = host.systemd.statuses([units.service(name) for name in waiting]), elapsed
        for name in list(waiting):
            status = now[units.service(name)]
            crashes = status.restarts - first[units.service(name)].restarts + status.failed
            if crashes >= _CRASHES or (name == units.BOOT and status.failed):
                raise failure(host, name, "does not stay up")
            unchecked = name in lenient or units.health(name).must_settle
            if status.active and (asked >= _SETTLE_SECONDS if unchecked else health.is_healthy(host, name)):
                waiting.remove(name)
            elif elapsed > _GATE_SECONDS:
                raise failure(host, name, f"was not healthy after {_GATE_SECONDS} s")
        if waiting:
            host.clock.sleep(0.34)


def _reload_balancer(host: Host, target: Revision) -> None:
    """HAProxy's old process keeps its open connections until they end."""

    def check() -> None:
        if host.network.balancer_digest() != configs.haproxy_digest(target.files["haproxy.cfg"]):
            raise UnreachableError("not reloaded")

    host.systemd.act("reload", [units.service(units.BALANCER)])
    try:
        host.clock.retry(check, UnreachableError, 15, pause=0.1)
    except UnreachableError:
        raise failure(host, units.BALANCER, "did not take its new configuration") from None


def _activate(host: Host, todo: Delta, lenient: Collection[str], also_gated: Collection[str]) -> None:
    host.systemd.act("stop", map(units.service, todo.stop))
    for name in todo.stop:
        unit_links.unlink(host, units.service(name))
    touched = (*todo.start, *todo.restart)
    for name in (*touched, *todo.enable):
        unit_links.link(host, units.service(name))
    if touched or todo.stop or set(todo.files) & set(map(render.unit_file, units.EVERY)):
        late_units.ensure(host)
        host.systemd.reload_definitions()
    if units.DATASTORE in todo.restart and units.APISERVER in todo.restart:
        host.systemd.act("stop", [units.service(units.APISERVER)])
    if todo.reload_balancer:
        _reload_balancer(host, todo.target)
    for stage in units.STAGES:
        if stage is units.STAGES[-1] and todo.images:
            images.import_archives(host, todo.images)
        host.systemd.act("restart", [units.service(name) for name in stage if name in touched])
        _gate(host, [name for name in stage if name in touched or name in also_gated], lenient)


def _undo(host: Host, lenient: Collection[str]) -> None:
    previous = Revision(revisions.last_good(host))
    todo = plan(host, previous)
    revisions.switch(host, previous.files)
    revisions.keep(host)
    _activate(host, todo, lenient, ())


def _apply(host: Host, todo: Delta, lenient: Collection[str], gate_all: bool) -> None:
    # A run that was killed between its switch and its gate has left the gate to us.
    unproven = todo.target.units if gate_all or revisions.is_unverified(host) else ()
    if todo.files:
        # A node that has not finished joining has no proven revision to go back to.
        revisions.switch(host, todo.target.files, undoable=node_files.has_joined(host))
    try:
        _activate(host, todo, lenient, unproven)
    except KeelError as error:
        if not revisions.is_unverified(host):
            raise KeelError(f"{error}\nCorrect the cause, and run again.") from None
        try:
            _undo(host, lenient)
        except KeelError as second:
            raise KeelError(f"{error}\nThe previous configuration was put back, but then {second}") from None
        raise KeelError(
            f"{error}\nThe previous configuration was put back and runs again. Correct the setting, and run again."
        ) from None
    revisions.keep(host)


def action(host: Host, todo: Delta, lenient: Collection[str] = (), *, gate_all: bool = False) -> Action:
    return Action(lambda: _apply(host, todo, lenient, gate_all), todo.changes())


def restart(host: Host, name: str) -> None:
    host.systemd.act("restart", [units.service(name)])
    _gate(host, [name], ())


def apply_in_background(host: Host, target: Revision, *, server: bool) -> None:
    """For the sync service, which has no gate to offer and so leaves an unverified revision as it is."""
    observed = observe(host)
    enabled = [name for name, service in observed.services.items() if service.enabled]
    todo = delta.plan(observed, target).in_background(server=server, enabled=enabled)
    if todo.files:
        revisions.switch(host, target.files)
    _activate(host, todo, health.NEED_CLUSTER, ())
