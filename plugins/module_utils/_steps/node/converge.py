"""Bring a node's files and services to a config revision: switch, restart, health gate and, if that fails, undo."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._core import layout
from ..._core.components import configs, delta, render, units
from ..._core.components.delta import Delta, Observed, Service
from ..._core.components.render import Revision
from ..._core.components.services import load_balancer
from ..._core.errors import KeelError, UnreachableError
from ..._host.host import Host
from ..._host.linux import files, late_units, unit_links
from ..._host.remote import health
from ..._host.store import images, node_files, revisions
from ..executor import Action
from . import emulation, etcd_version, gate
from .gate import Gate, SlowError


def observe(host: Host) -> Observed:
    statuses = host.systemd.statuses([units.service(name) for name in units.EVERY])
    services = {
        name: Service(status.active, status.fingerprint, unit_links.is_enabled(host, unit))
        for name, (unit, status) in zip(units.EVERY, statuses.items())
    }
    return Observed(revisions.read(host), services, host.network.balancer_digest(), images.new_archives(host))


def plan(host: Host, target: Revision) -> Delta:
    return delta.plan(observe(host), target)


def _reload_balancer(host: Host, target: Revision) -> None:
    """HAProxy's old process keeps its open connections until they end."""
    config = target.files[load_balancer.CONFIG_FILE]

    def check() -> None:
        if host.network.balancer_digest() != configs.haproxy_digest(config):
            raise UnreachableError("not reloaded")

    files.write(host.disk, layout.BALANCER_STATE, load_balancer.state_for_reload(host.network.balancer_state(), config))
    try:
        host.systemd.act("reload", [units.service(units.BALANCER)])
        host.clock.retry(check, UnreachableError, 15, pause=0.1)
    except UnreachableError:
        raise gate.failure(host, units.BALANCER, "did not take its new configuration") from None
    finally:
        files.remove(host.disk, layout.BALANCER_STATE)


def _import_images(host: Host, todo: Delta) -> None:
    # Until it ran, containerd could not tell what it has lost.
    archives = images.new_archives(host) if units.CONTAINERD in (*todo.start, *todo.restart) else todo.images
    if archives:
        images.import_archives(host, archives)


def _begin_restarts(host: Host, todo: Delta) -> Collection[str]:
    """Has systemd and HAProxy read the new files, and stops the API server where that comes first.

    Returns the services that it has restarted while that took its time.
    """
    clients, unit_files = todo.beside_api_stop, set(map(render.unit_file, units.EVERY))

    def reload() -> None:
        if todo.start or todo.restart or todo.stop or todo.enable or set(todo.files) & unit_files:
            late_units.ensure(host)
            host.systemd.reload_definitions()
        if todo.reload_balancer:
            _reload_balancer(host, todo.target)
        host.systemd.act("restart", map(units.service, clients))

    def stop_api() -> None:
        if clients or {units.DATASTORE, units.APISERVER} <= {*todo.restart}:
            host.systemd.act("stop", [units.service(units.APISERVER)])

    if clients:
        host.clock.in_parallel(lambda work: work(), (reload, stop_api), 2)
    else:
        reload()
        stop_api()
    return clients


def _activate(host: Host, todo: Delta, health_gate: Gate, also_gated: Collection[str]) -> None:
    host.systemd.act("stop", map(units.service, todo.stop))
    for name in todo.stop:
        unit_links.unlink(host, units.service(name))
    touched = (*todo.start, *todo.restart)
    for name in (*touched, *todo.enable):
        unit_links.link(host, units.service(name))
    begun = _begin_restarts(host, todo)
    early, api, late = ([name for name in stage if name in touched or name in also_gated] for stage in units.STAGES)

    def start(names: Collection[str]) -> None:
        host.systemd.act("restart", [units.service(name) for name in names if name in touched and name not in begun])

    start(early)
    health_gate.wait(host, early)
    start(api)
    _import_images(host, todo)
    if health_gate.is_for_new_node and health.any_api_is_ready(host):
        late = api + late
    else:
        health_gate.wait(host, api)
    start([name for name in late if name not in api])
    health_gate.wait(host, late)


def _undo(host: Host, previous: Revision, health_gate: Gate) -> None:
    todo = plan(host, previous)
    revisions.switch(host, previous.files)
    revisions.keep(host)
    _activate(host, todo, health_gate, ())


def _way_out(error: KeelError, cause: str) -> str:
    slow = "If it only needs more time, raise keel_health_timeout. Otherwise correct"
    return f"{slow if isinstance(error, SlowError) else 'Correct'} the {cause}, and run again."


def _apply(host: Host, todo: Delta, health_gate: Gate, gate_all: bool) -> None:
    """A `CrashError` that it raises is not the fault of a new configuration."""
    # A run that was killed between its switch and its gate has left the gate to us.
    unproven = todo.target.units if gate_all or revisions.is_unverified(host) else ()
    if todo.files:
        # A node that has not finished joining has no proven revision to go back to.
        revisions.switch(host, todo.target.files, undoable=node_files.has_joined(host))
    else:
        revisions.accept(host)
    try:
        _activate(host, todo, health_gate, unproven)
    except KeelError as error:
        if not revisions.is_unverified(host):
            raise gate.reworded(error, f"{error}\n{_way_out(error, 'cause')}") from None
        previous, kept = etcd_version.prepare_undo(host)
        if previous is not None and (too_old := emulation.kept_from(host, previous)):
            previous, kept = None, kept + too_old
        if previous is None:
            # The API server was stopped for etcd's restart.
            host.systemd.act("start", map(units.service, todo.restart))
            raise KeelError(f"{error}\n{kept}{_way_out(error, 'cause')}") from None
        try:
            _undo(host, previous, health_gate)
        except KeelError as second:
            raise gate.reworded(
                second,
                f"{error}\n{kept}The previous configuration was put back, but then {second}\n"
                f"{_way_out(second, 'cause')}",
            ) from None
        raise KeelError(
            f"{error}\n{kept}The previous configuration was put back and runs again. {_way_out(error, 'setting')}"
        ) from None
    revisions.keep(host)


def action(host: Host, todo: Delta, health_gate: Gate, *, gate_all: bool = False) -> Action:
    return Action(lambda: _apply(host, todo, health_gate, gate_all), todo.changes())


def ahead(host: Host, target: Revision, health_gate: Gate) -> Action:
    """Starts what a new server can run before it is a member, and imports its images."""
    todo = plan(host, target)
    start = tuple(name for name in todo.start if name in (units.BOOT, units.BALANCER, units.CONTAINERD))
    return action(host, replace(todo, start=start, restart=(), stop=(), enable=()), health_gate)


def restart(host: Host, name: str, health_gate: Gate) -> None:
    host.systemd.act("restart", [units.service(name)])
    health_gate.wait(host, [name])


def with_hung_services(host: Host, todo: Delta, *, has_cluster: bool) -> Delta:
    """Adds a restart of each service that runs and fails its check. Some need the cluster to pass it."""
    left = {*todo.start, *todo.restart, *(() if has_cluster else health.NEED_CLUSTER)}
    if units.DATASTORE in todo.start:
        left.add(units.APISERVER)
    hung = gate.unhealthy(host, [name for name in todo.target.units if name not in left])
    restart = tuple(name for name in todo.target.units if name in (*todo.restart, *hung))
    return replace(todo, restart=restart, reload_balancer=todo.reload_balancer and units.BALANCER not in hung)


def apply_in_background(host: Host, target: Revision, *, server: bool) -> None:
    """The sync service has no gate to offer, and so leaves an unverified revision as it is."""
    observed = observe(host)
    enabled = [name for name, service in observed.services.items() if service.enabled]
    todo = delta.plan(observed, target).in_background(server=server, enabled=enabled)
    if todo.files:
        revisions.switch(host, target.files)
    _activate(host, todo, Gate(lenient=health.NEED_CLUSTER), ())
