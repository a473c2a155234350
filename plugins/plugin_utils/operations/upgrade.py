from __future__ import annotations

from dataclasses import replace

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.model.upgrade_state import RETURNED, minor
from ...module_utils._core.rules import dropped_settings, preflight, upgrading, way_back
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .. import _drains, _joining, _node_package, _rollout, _upgrade, _upgrade_checks, _way_back
from .._call import Options, call, the_cluster
from .._joining import Rehearsal
from .._operation import RUN_STATUS, Operation
from .._run import Run
from .._upgrade import ETCD, ORIGIN, TRIAL, Moved, Upgraded


def upgrade_batch(run: Run) -> int:
    return int(run.plan.given.get("upgrade_batch", 1))


def upgrade_changes_addons(run: Run) -> bool:
    """The inventory's manifests and charts may need the new version, and so wait for the end of the trial."""
    return _upgrade.goes_on(run) or (_upgrade.is_rollback(run) and bool(run.result(Upgraded).upgrade.coredns_images))


@call(Upgraded, Rehearsal, _way_back.WaysBack, about=the_cluster)
def upgrade_cluster(run: Run) -> Options:
    versions = _upgrade.versions(run)
    return {
        "state": run.option("cluster_upgrade_state"),
        "settings": {**run.plan.shared, "kubernetes_version": versions.kubernetes, "etcd_version": versions.etcd},
        "nodes": [host.node_name for host in run.reachable],
        "hold": _upgrade.holds(run),
        "failure": "\n".join(_upgrade.failures(run, TRIAL)),
        "health_timeout": run.plan.given.get("health_timeout"),
    }


def _turn(run: Run) -> str:
    return _upgrade.turn(run.name, run.option("node_component"))


@call(Moved, about=_turn)
def upgrade_node(run: Run) -> Options:
    """containerd and the pause image do not go back, since containerd migrates its data only forwards."""
    host, component, target = run.host, run.option("node_component"), _upgrade.versions(run)
    if component == TRIAL and _upgrade.failures(run, TRIAL):
        return None
    # A host that is lost meanwhile leaves no result.
    run.state.put(Moved(msg="It did not answer."), _turn(run))
    runtime = {**host.runtime, **({"pause_image": host.given["pause_image"]} if "pause_image" in host.given else {})}
    return {
        **_joining.towards_cluster(run),
        "component": component,
        "version": target.etcd if component == ETCD else target.kubernetes,
        "runtime": None if _upgrade.goes_back(run) else runtime,
    }


@call()
def before_kubelet(run: Run) -> Options:
    return {**_drains.drain(run), "pods_only": True}


@call()
def after_kubelet(run: Run) -> Options:
    return _drains.maintenance(run, "ended")


def _dropped(draft: Draft, plan: Plan) -> list[str]:
    """The default images may be out of the nodes' reach."""
    server = next(host for host in draft.hosts if host.name == plan.coordinator)
    dropped = dropped_settings.of_nodes(draft.reachable_in_run, dropped_settings.IMAGES)
    dropped += dropped_settings.of_cluster(server, [*draft.hosts, *draft.unsurveyed], dropped_settings.IMAGES)
    way_out = f"Give them again or, to move to the default images, set them empty or keel_confirm={plan.cluster_name}."
    return dropped_settings.problems(dropped, way_out)


def _outdated_packages(draft: Draft) -> list[str]:
    """An earlier release cannot read the record of an upgrade, and a run updates only its own hosts."""
    outside = (host for host in draft.hosts if host.joined and not host.in_run and not host.silence)
    others = [host for host in outside if host.survey.installed.package != _node_package.path()]
    problem = f"--limit leaves out {names(others)}, which runs another release of kubekeel. Run site on it first."
    return [problem] if others else []


def _forward(draft: Draft, plan: Plan) -> Plan:
    """A version that no variable states is that of the upgrade under way."""
    upgrade, holds = plan.upgrade, plan.given.get("upgrade_until") == TRIAL
    target = (upgrade.target if upgrade.is_under_way else plan.versions).overridden(plan.shared)
    nodes = [host for host in draft.reachable_in_run if host.joined]
    problems = list(way_back.forward(upgrade, plan.versions, target, holds=holds))
    problems = problems or list(upgrading.cluster(plan.versions, target))
    problems = problems or preflight.by_host(nodes, lambda host: upgrading.node(host, target))
    problems += _outdated_packages(draft) if target != plan.versions else []
    warnings = []
    if minor(target.kubernetes) != minor(plan.versions.kubernetes):
        problems += preflight.by_host(nodes, way_back.own_emulation)
        warnings = preflight.by_host([host for host in nodes if host.membership.node.is_server], way_back.alpha_apis)
    if plan.given.get("confirm") != plan.cluster_name:
        problems += [*preflight.by_host(nodes, upgrading.runtime_jump), *_dropped(draft, plan)]
    refuse_all(problems)
    return replace(plan, versions=target, warnings=(*plan.warnings, *warnings))


def _back(draft: Draft, plan: Plan) -> Plan:
    """The inventory's versions do not count. A host's disk tells also of an API server that is down."""
    if plan.given.get("upgrade_until"):
        refuse_all(["keel_upgrade_until goes forward, and keel_upgrade_rollback goes back. Set only one of them."])
    upgrade = plan.upgrade
    refuse_all(list(way_back.back(upgrade, plan.versions)))
    for host in (each for each in draft.hosts if each.membership.node.has_control_plane and not each.silence):
        state = host.membership
        is_ahead = upgrading.skew(upgrade.origin.kubernetes, state.emulated or state.running.kubernetes) > 0
        if is_ahead and state.epoch == plan.epoch:
            refuse_all([way_back.left_emulation(upgrade, host.name)])
    return replace(plan, versions=upgrade.origin)


def _back_lines(run: Run) -> list[str]:
    result, versions = run.result(Upgraded), _upgrade.versions(run)
    if result.behind:
        return [
            f"The way back to {way_back.described(versions)} has not reached {', '.join(result.behind)}.",
            f"Next: run {way_back.ROLL_BACK} on all servers. If one is lost, run remove_node first.",
        ]
    was_back = result.upgrade.phase == RETURNED
    newer = [host for host in run.playing_nodes if host.runtime != host.membership.runtime and host.runtime]
    return [
        f"The cluster {'was already' if was_back else 'is'} back at {way_back.described(versions)}, with every write.",
        *_rollout.lines(run),
        f"Next: set {way_back.set_back(result.upgrade)} in the inventory, or site refuses to run.",
        *([f"Set keel_containerd_version and keel_runc_version back too, for {names(newer)}."] if newer else []),
    ]


class Upgrade(Operation):
    upgrades = installs = applies_manifests = needs_every_host = True
    results = (Upgraded,)
    selections = {**_upgrade.SELECTIONS, "to_check": _upgrade_checks.hosts}
    questions = (upgrade_batch, upgrade_changes_addons)

    def plan(self, draft: Draft) -> Plan:
        plan = super().plan(draft)
        server = next(host for host in draft.hosts if host.name == plan.coordinator)
        plan = replace(plan, upgrade=server.membership.upgrade)
        return _back(draft, plan) if plan.given.get("upgrade_rollback") else _forward(draft, plan)

    def check_mode_notes(self, run: Run) -> list[str]:
        return _rollout.lines(run)

    def unfinished(self, run: Run) -> list[str]:
        if not _upgrade.goes_back(run):
            return []
        upgrade = run.result(Upgraded).upgrade
        trial = f"FAILED: the trial of Kubernetes {upgrade.target.kubernetes}. {upgrade.failure}"
        return [
            *([] if _upgrade.is_rollback(run) else [trial]),
            *(f"FAILED: the way back on {each}" for each in _upgrade.failures(run, ORIGIN)),
        ]

    def summary(self, run: Run) -> list[str]:
        result = run.result(Upgraded)
        behind = ", ".join(result.behind)
        if _upgrade.goes_back(run):
            return _back_lines(run)
        if behind:
            back = f" To go back, run {way_back.ROLL_BACK}." if result.upgrade.is_on_trial else ""
            return [f"No kubelet was upgraded, because {behind} has not been. Next: run upgrade on all servers.{back}"]
        if result.upgrade.is_on_trial:
            return [*_way_back.lines(run), way_back.standing(result.upgrade)]
        return [
            f"{way_back.described(run.plan.versions)} run on {names(run.playing_nodes)}.",
            *_rollout.lines(run),
            *_way_back.lines(run),
            RUN_STATUS,
        ]


OPERATION = Upgrade()
