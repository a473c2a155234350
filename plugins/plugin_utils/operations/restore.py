from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.model import settings
from ...module_utils._core.model.settings import ClusterSettings
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import dropped_settings, planning, restoring
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _inventory, _node_options, _selection
from .._call import Options, call
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True, order=True)
class Examined:
    epoch: int = 0
    revision: int = 0


@dataclass(frozen=True)
class Staged:
    epoch: int = 0
    versions: dict[str, str] = field(default_factory=dict)


def _survivors(run: Run) -> list[InventoryHost]:
    return [] if run.plan.founder else [host for host in run.reachable if host.membership.node.has_etcd]


def _restoring(run: Run) -> list[InventoryHost]:
    # Later steps replace the survivors' results, so `Staged` marks the chosen host.
    staged = [host for host in _survivors(run) if run.state.get(Staged, host.name)]
    newest = sorted(_survivors(run), key=lambda host: run.result(Examined, host.name), reverse=True)
    return _selection.founder(run) or staged or newest[:1]


def _staged(run: Run) -> Staged:
    return run.result(Staged, _restoring(run)[0].name)


def _of_step(run: Run) -> list[InventoryHost]:
    kinds = {"examined": "survivors", "stopped": "reachable servers", "started": "restoring", "finished": "restored"}
    if (state := run.option("node_restore_state")) not in kinds:
        raise KeelError(f"node_restore_state is {state!r}. Use one of: {', '.join(kinds)}.")
    return _selection.selected(run, kinds[state])


def staged_versions(run: Run) -> dict[str, str]:
    return _staged(run).versions


@call()
def install_etcd(run: Run) -> Options:
    return {"roles": ["etcd"], "settings": planning.node_settings(run.host, run.plan), "survey": run.host.survey}


@call(Staged)
def stage(run: Run) -> Options:
    plan = run.plan
    return {
        **_inventory.secrets(run, "token"),
        **_node_options.s3_keys(run, run.host),
        "state": "staged",
        "snapshot": plan.given["snapshot"],
        "settings": {**run.host.given, **plan.shared},
        "confirm": plan.given.get("confirm"),
        "cluster_id": plan.cluster_id,
        "epoch": plan.epoch,
        "nodes": [host.node_name for host in run.reachable],
        "etcd_version": plan.versions.etcd,
    }


@call(Examined)
def restore_step(run: Run) -> Options:
    state = run.option("node_restore_state")
    return {**_node_options.node(run), "state": state, "epoch": _staged(run).epoch if state == "stopped" else None}


@call()
def rejoin(run: Run) -> Options:
    node = {**_node_options.node(run), **_node_options.given(run.host, "health_timeout")}
    return {**node, "private_settings": None, "epoch": run.plan.epoch + 1}


class Restore(Operation):
    applies_manifests = writes_files = True
    results = (Examined, Staged)
    selections = {
        "survivors": _survivors,
        "restoring": _restoring,
        "restored": lambda run: [host for host in run.reachable if host.survey.restore],
        "rehearsing": lambda run: run.reachable if run.check_mode else [],
        "of_restore_step": _of_step,
    }
    questions = (staged_versions,)

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return ("token",)

    def plan(self, draft: Draft) -> Plan:
        hosts, server, snapshot = draft.hosts, draft.newest_server(), draft.plan.given.get("snapshot", "")
        if not snapshot:
            unset = "keel_snapshot is not set. Set it to a file, an s3:// URL, latest or survivor."
            refuse_all([*draft.problems, unset])
        memberships = [host.membership for host in hosts if host.joined]
        plan = replace(
            planning.with_addresses(hosts, draft.plan, planning.RESTORE),
            cluster_id=memberships[0].cluster_id if memberships else "",
            epoch=max((each.epoch for each in memberships), default=0),
            versions=server.membership.versions if server else draft.plan.versions,
        )
        shared = settings.overlay(memberships[0].settings if memberships else ClusterSettings(), plan.shared)
        refuse_all([*draft.problems, *planning.host_problems(hosts, plan, shared)])
        chosen = restoring.choose_host(hosts, snapshot)
        # keel_confirm also covers the closing site run, by when the servers have forgotten these settings.
        dropped = dropped_settings.of_nodes(draft.reachable_in_run, dropped_settings.OF_SITE)
        return replace(plan, founder=chosen.name if chosen else "", warnings=dropped_settings.warnings(dropped))

    def summary(self, run: Run) -> list[str]:
        return ["Next: once the restore has started, run site, which joins every other host."]


OPERATION = Restore()
