"""Takes the record through an upgrade's phases. Between these steps, `join` moves one node after another."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, replace

from ..._core import formats
from ..._core.backups import names
from ..._core.components.upcoming import Upcoming
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import roles
from ..._core.model.record import Record
from ..._core.model.settings import Versions
from ..._core.model.upgrade_state import FINISHED, FINISHING, HELD, RETURNED, RETURNING, TRYING, UpgradeState, minor
from ..._core.outcome import Change
from ..._core.rules import upgrading, way_back
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import kube
from .. import fetching, safety
from ..executor import Action, Report, Step, Then, change
from ..node import etcd_version
from ..restore import snapshot
from ..rollout import control as rollout
from ..rollout import turns
from . import cluster_info, draining, upgrade_gate

_REHEARSAL = Report({"rehearsal": formats.plain(Upcoming())})


@dataclass(frozen=True)
class Request:
    target: Versions
    # These are the nodes of the run.
    listed: Collection[str]
    # The run ends with the trial.
    holds: bool = False


def _kubelets(host: Host) -> dict[str, str]:
    """Leaves out a node that is off, and cordoned until it has caught up."""
    nodes = host.clock.retry(lambda: list(host.kube.items(kube.NODES)), UnreachableError, 30)
    return {node["metadata"]["name"]: turns.kubelet_of(node) for node in nodes if not draining.is_held_back(node)}


def _left_drained(host: Host) -> list[str]:
    """The way back needs no API server, since the trial may have broken them all."""
    with contextlib.suppress(UnreachableError):
        ours = filter(draining.is_cordoned_by_us, host.kube.items(kube.NODES))
        return [node["metadata"]["name"] for node in ours if not draining.is_in_maintenance(node)]
    return []


def _runs_as(host: Host, view: View) -> dict[str, str]:
    """Returns the minor version as which each API server behaves, if it answers."""
    found = {}
    for server in view.server_list.control_plane:
        with contextlib.suppress(KeelError):
            told = host.kube.at(server.ip).get("/version", seconds=5) or {}
            emulated = told.get("emulationMinor")
            found[server.name] = f"1.{emulated}" if emulated else minor(told["gitVersion"].lstrip("v"))
    return found


def _ahead(host: Host, view: View) -> list[str]:
    return [name for name, runs_as in _runs_as(host, view).items() if runs_as != minor(view.record.versions.kubernetes)]


def _untried(host: Host, view: View, version: str) -> list[str]:
    """Asks the running servers, since --limit may have left some out."""
    servers = view.server_list.control_plane
    return host.clock.retry(
        lambda: [each.name for each in servers if host.kube.version_at(each.ip) != version], KeelError, 30
    )


def _behind(host: Host, view: View, target: Versions) -> list[str]:
    """A server that does not answer is behind too."""
    servers, late = view.server_list, set[str]()

    def ask() -> None:
        late.update(each.name for each in servers.servers)
        unanswered = None
        for server in servers.servers:
            try:
                has_etcd = not server.has_etcd or host.etcd.version_at(server.ip) == target.etcd
                if has_etcd and (not server.has_control_plane or host.kube.version_at(server.ip) == target.kubernetes):
                    late.remove(server.name)
            except KeelError as error:
                unanswered = error
        if unanswered:
            raise unanswered

    with contextlib.suppress(KeelError):
        host.clock.retry(ask, KeelError, 30)
    if view.record.upgrade.phase == FINISHING and view.record.upgrade.is_minor:
        runs_as = _runs_as(host, view)
        late.update(each.name for each in servers.control_plane if runs_as.get(each.name) != minor(target.kubernetes))
    return sorted(late)


def _told(host: Host, view: View, upgrade: UpgradeState, behind: Collection[str] = ()) -> Report:
    """A control plane that is down goes first, since the others may not pause without it."""
    ready = [each.name for each in safety.ready_api_servers(host, view, ())]
    down = [each.name for each in view.server_list.control_plane if each.name not in ready]
    order = fetching.leader_last(host, view, [each.name for each in view.server_list.servers])
    order.sort(key=lambda name: name not in down)
    return Report({"upgrade": formats.plain(upgrade), "behind": list(behind), "order": order})


def _store(store: Datastore, seen: Record, **fields: object) -> None:
    """The comparison keeps a rollback and the end of a trial from both going ahead."""

    def moved(record: Record) -> Record:
        if record.upgrade not in (seen.upgrade, fields["upgrade"]):
            raise KeelError("Another run has moved the upgrade on. Run status, which names the next command.")
        return record if replace(record, **fields) == record else record.changed(**fields)  # type: ignore[arg-type]

    store.update(moved)


def _rotation(record: Record) -> list[str]:
    problem = f"The rotation {record.rotation.id} is under way. Finish it, or roll it back, first."
    return [problem] if record.rotation.step else []


def _check(host: Host, record: Record, request: Request) -> None:
    target = request.target
    problems = list(way_back.forward(record.upgrade, record.versions, target, holds=request.holds))
    problems = [*(problems or upgrading.cluster(record.versions, target)), *_rotation(record)]
    for name, version in _kubelets(host).items():
        if (behind := upgrading.skew(version, target.kubernetes)) > upgrading.MAX_KUBELET_SKEW:
            problems.append(
                f"The kubelet {version} of {name} would be {behind} minor versions behind. Upgrade it first, by "
                f"running upgrade with {record.versions.kubernetes} and without --limit, or remove it."
            )
    refuse_all(problems)


def _require_sound_servers(host: Host, upgrade: UpgradeState) -> None:
    down = [
        f"{node.name} ({node.faults_in_words})"
        for node in cluster_info.observe(host, ()).nodes
        if roles.is_server(node.roles) and node.faults
    ]
    if down:
        back = f" To go back, run {way_back.ROLL_BACK}." if upgrade.is_on_trial else ""
        refuse_all([f"These servers are not healthy: {'; '.join(down)}. Run site, or remove them, first.{back}"])


def _entered(host: Host, view: View, request: Request, *, with_trial: bool) -> UpgradeState:
    """Returns the phase in which the run goes on. It lacks a snapshot if a new one is due."""
    record, target = view.record, request.target
    upgrade = record.upgrade
    if upgrade.phase == FINISHING:
        return replace(upgrade, target=target)
    if upgrade.is_under_way and not with_trial:
        refuse_all([way_back.standing(upgrade)])
    # Another release, or an operator's flag, may have let an API server act as the new version.
    if not with_trial or target.kubernetes == record.versions.kubernetes or _ahead(host, view):
        if request.holds:
            refuse_all(["An API server runs as the new version, so there is no trial. Unset keel_upgrade_until."])
        return UpgradeState(FINISHING, record.versions, target, upgrade.snapshot if upgrade.is_under_way else "")
    if upgrade.phase == HELD and request.holds and not _untried(host, view, target.kubernetes):
        return replace(upgrade, target=target)
    # What an interrupted trial has broken must not count as having been unwell before it.
    if upgrade.phase == TRYING or (upgrade.phase == RETURNING and upgrade.failure):
        return replace(upgrade, phase=TRYING, target=target, failure="")
    if not upgrade.is_on_trial and not any(each.name in request.listed for each in view.server_list.control_plane):
        refuse_all(["An upgrade begins on the control planes, and this run has none. Add one to --limit."])
    return UpgradeState(TRYING, record.versions, target, has_finished=upgrade.is_under_way and upgrade.has_finished)


def begin(host: Host, request: Request, *, with_trial: bool) -> Step:
    with fetching.cluster(host) as (node_state, store, _):
        # The last member's step may have failed after etcd had moved.
        yield from etcd_version.record(host, store)
        view = store.view()
        record = view.record
        _check(host, record, request)
        yield from rollout.leave_to_run(store, request.listed)
        if record.versions == request.target:
            yield _told(host, view, record.upgrade)
            return
        _require_sound_servers(host, record.upgrade)
        upgrade = _entered(host, view, request, with_trial=with_trial)
        # Once an API server has acted as the new version, a snapshot is no way back.
        if not upgrade.snapshot and record.upgrade.phase != FINISHING and not _ahead(host, view):
            path = snapshot.new_path(host, node_state, record, names.UPGRADE)
            yield from snapshot.as_way_back(host, node_state, store, record, path)
            upgrade = replace(upgrade, snapshot=f"{node_state.node.name}: {path}")

        def enter() -> None:
            is_new_trial = upgrade.phase == TRYING and not upgrade.began
            before = {"began": int(host.clock.now()), "unwell": upgrade_gate.baseline(host)} if is_new_trial else {}
            _store(store, record, upgrade=replace(upgrade, **before))  # type: ignore[arg-type]

        if upgrade != record.upgrade:
            stage = "trial of" if upgrade.is_on_trial else "upgrade to"
            yield from (change("record", f"the {stage} {way_back.described(request.target)}", enter), _REHEARSAL)
        yield _told(host, view, upgrade)


def judge(host: Host, request: Request, failure: str, seconds: int) -> Step:
    """Ends the trial: it holds, it returns, or it passes the point of no return. `failure` is a server's own."""
    with fetching.cluster(host, seconds) as (_, store, view):
        record, version = view.record, request.target.kubernetes

        def passed(behind: Collection[str]) -> UpgradeState:
            return replace(record.upgrade, phase=HELD if request.holds or behind else FINISHING, unwell=())

        def outcome(upgrade: UpgradeState) -> Change:
            words = {HELD: "holds", FINISHING: "has passed, and is over", RETURNING: "has failed"}
            return Change("record", f"that the trial {words[upgrade.phase]}")

        def judged() -> Step:
            if record.upgrade.phase != TRYING or record.upgrade.target != request.target:
                raise KeelError("Another run has moved the upgrade on. Run status, which names the next command.")
            cause = failure or upgrade_gate.failure(host, store, record.upgrade, seconds)
            latest = host.clock.retry(store.view, UnreachableError, seconds)
            behind = [] if cause else _untried(host, latest, version)
            upgrade = replace(record.upgrade, phase=RETURNING, failure=cause[:4000]) if cause else passed(behind)
            yield Action(lambda: _store(store, record, upgrade=upgrade), [outcome(upgrade)])
            yield _told(host, latest, upgrade, behind)

        def expected() -> Step:
            refuse_all([failure] if failure else [])
            behind = [name for name in _untried(host, view, version) if name not in request.listed]
            upgrade = replace(passed(behind), origin=record.versions, target=request.target)
            yield from (outcome(upgrade), _REHEARSAL, _told(host, view, upgrade, behind))

        yield Then(judged, expected)


def take_back(host: Host, origin: Versions) -> Step:
    """The cluster's versions go back first, so that the kubelets are never ahead of the control planes."""
    with fetching.cluster(host) as (_, store, view):
        record = view.record
        upgrade = record.upgrade
        refuse_all(list(way_back.back(upgrade, record.versions)) or _rotation(record))
        if upgrade.origin != origin:
            refuse_all(["Another run has begun an upgrade meanwhile. Run again."])
        if upgrade.is_minor:
            refuse_all([way_back.left_emulation(upgrade, name) for name in _ahead(host, view)[:1]])
        if upgrade.phase not in (RETURNING, RETURNED):
            upgrade, shared = replace(upgrade, phase=RETURNING, unwell=()), record.settings
            if upgrade.coredns_images[1:] == (shared.coredns_image,):
                shared = replace(shared, coredns_image=upgrade.coredns_images[0])
            fields = {"upgrade": upgrade, "versions": origin, "settings": shared}
            yield change(
                "record", f"the way back to {way_back.described(origin)}", lambda: _store(store, record, **fields)
            )
            yield _REHEARSAL
        elif upgrade.phase == RETURNING:
            yield Report({"cordoned": _left_drained(host)})
        yield _told(host, view, upgrade)


def _settled(record: Record, target: Versions, coredns_image: str) -> Record:
    upgrade, shared = record.upgrade, replace(record.settings, coredns_image=coredns_image)
    if upgrade.phase == RETURNING and target == upgrade.origin:
        return record.changed(upgrade=replace(upgrade, phase=RETURNED, unwell=(), failure=""))
    if upgrade.phase == FINISHING:
        images = (record.settings.coredns_image, coredns_image) if shared != record.settings else ()
        upgrade = replace(upgrade, phase=FINISHED, target=target, has_finished=True, coredns_images=images)
        # An upgrade that was given up before anything had moved leaves nothing to take back.
        upgrade = upgrade if upgrade.origin != target else UpgradeState()
    same = (record.versions, record.settings, record.upgrade) == (target, shared, upgrade)
    return record if same else record.changed(versions=target, settings=shared, upgrade=upgrade)


def settle(host: Host, request: Request, coredns_image: str | None) -> Step:
    """New nodes get the record's versions, so it moves only once every server has. No image ends a way back."""
    target = request.target

    def moved(record: Record) -> Record:
        is_returning = record.upgrade.phase == RETURNING
        if coredns_image is None:
            return _settled(record, target, "") if is_returning and record.upgrade.origin == target else record
        if is_returning or record.upgrade.is_on_trial:
            raise KeelError(way_back.standing(record.upgrade))
        return _settled(record, target, coredns_image)

    with fetching.cluster(host) as (_, store, view):
        dns = "" if coredns_image is None else f", with {coredns_image or 'its own DNS'}"
        save = change("record", f"{way_back.described(target)}{dns}", store.update, moved)

        def once_servers_have_moved() -> Step:
            behind = _behind(host, view, target)
            if not behind and moved(view.record) != view.record:
                yield save
            yield Report({"behind": behind})

        def expected() -> Step:
            record = view.record
            behind = [name for name in _behind(host, view, target) if name not in request.listed]
            is_new = record.versions != target or record.upgrade.is_under_way
            if not behind and (is_new or moved(record) != record):
                yield from (save, _REHEARSAL)
            yield Report({"behind": behind})

        yield Then(once_servers_have_moved, expected)
