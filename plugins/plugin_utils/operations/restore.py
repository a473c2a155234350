from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core import formats
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.model import roles, settings
from ...module_utils._core.model.settings import ClusterSettings
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import dropped_settings, planning, restoring, topology
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _node_options, _opening, _selection, _token_files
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
    settings: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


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


def notes(run: Run) -> list[str]:
    """Returns what a restore in this run has to say of its snapshot."""
    return [note for host in topology.servers(run.all) for note in run.result(Staged, host.name).notes]


def _witnesses(run: Run) -> list[InventoryHost]:
    """Of the agents, only the best informed is asked."""
    agents = [host for host in run.reachable if host.joined and not host.membership.node.is_server]
    agents.sort(key=lambda host: (host.membership.epoch, host.membership.generation))
    others = [host for host in run.reachable if host.membership.node.is_server or host.survey.snapshots]
    return [] if run.check_mode else [*others, *(host for host in agents[-1:] if host not in others)]


@call()
def recall(_run: Run) -> Options:
    return {"state": "recalled"}


def _check_hosts(run: Run) -> None:
    """Refuses now what site would refuse once the servers are stopped."""
    staged, plan = run.result(Staged, run.name), run.plan
    if staged.settings:
        shared = settings.overlay(settings.overlay(ClusterSettings(), staged.settings), plan.shared)
        plan = replace(plan, versions=plan.versions.overridden(staged.versions), families=shared.families)
        refuse_all(planning.host_problems(run.all, plan, shared))


@call(Staged, _opening.Lacking, check=_check_hosts)
def stage(run: Run) -> Options:
    plan, results = run.plan, _node_options.fetched(run).get("results", ())
    if failure := next((each["msg"] for each in results if "memories" not in each and "msg" in each), ""):
        raise KeelError.unchanged(
            f"A host could not tell what has been revoked: {failure}", "Mend it, or take it out of the inventory."
        )
    memories = [memory for each in results for memory in formats.plain(each.get("memories", ()))]
    return {
        **_opening.options(run),
        "state": "staged",
        "confirm": plan.given.get("confirm"),
        "epoch": plan.epoch,
        "nodes": [host.node_name for host in run.reachable],
        "memories": json.dumps(memories) if memories else None,
        "keeps_files": _token_files.is_kept(run.variables, plan.given),
    }


@call(Examined)
def restore_step(run: Run) -> Options:
    state = run.option("node_restore_state")
    return {**_node_options.node(run), "state": state, "epoch": _staged(run).epoch if state == "stopped" else None}


@call()
def rejoin(run: Run) -> Options:
    node = {**_node_options.node(run), **_node_options.given(run.host, "health_timeout")}
    version = _staged(run).versions.get("kubernetes_version", run.host.membership.kubelet_version)
    if run.host.joined and not roles.is_server(run.host.roles):
        node.update(
            {"component": "kubelet", "version": version} if version != run.host.membership.kubelet_version else {}
        )
        # Without a server that remembers them, the cluster may get other CAs than the agent has.
        node["renew"] = not run.plan.server_in_run
    return {**node, "private_settings": None, "epoch": run.plan.epoch + 1}


class Restore(Operation):
    applies_manifests = writes_files = True
    results = (Examined, Staged)
    selections = {
        "survivors": _survivors,
        "restoring": _restoring,
        "lacking": lambda run: [host for host in _restoring(run) if run.result(_opening.Lacking, host.name).needs],
        "restored": lambda run: [host for host in run.reachable if host.survey.restore],
        "rehearsing": lambda run: run.reachable if run.check_mode else [],
        "of_restore_step": _of_step,
        "witnesses": _witnesses,
    }
    questions = (staged_versions, _opening.is_lacking)

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return _opening.SECRETS

    def plan(self, draft: Draft) -> Plan:
        hosts, server, snapshot = draft.hosts, draft.newest_server(), draft.plan.given.get("snapshot", "")
        if not snapshot:
            unset = "keel_snapshot is not set. Set it to a file, an s3:// URL, latest or survivor."
            refuse_all([*draft.problems, unset])
        memberships = [host.membership for host in hosts if host.joined]
        plan = replace(
            planning.with_addresses(hosts, draft.plan, planning.RESTORE),
            cluster_id=memberships[0].cluster_id if memberships else "",
            server_in_run=server is not None,
            line=restoring.owner_of(hosts, "").line,
            epoch=max((each.epoch for each in memberships), default=0),
            versions=server.membership.versions if server else draft.plan.versions,
        )
        shared = settings.overlay(memberships[0].settings if memberships else ClusterSettings(), plan.shared)
        refuse_all([*draft.problems, *planning.host_problems(hosts, plan, shared)])
        chosen = restoring.choose_host(hosts, snapshot, _opening.holders(hosts, plan))
        # keel_confirm also covers the closing site run, by when the servers have forgotten these settings.
        dropped = dropped_settings.of_nodes(draft.reachable_in_run, dropped_settings.OF_SITE)
        return replace(plan, founder=chosen.name if chosen else "", warnings=dropped_settings.warnings(dropped))

    def summary(self, run: Run) -> list[str]:
        return [*notes(run), "Next: once the restore has started, run site, which joins every other host."]

    def check_mode_notes(self, run: Run) -> list[str]:
        return notes(run)


OPERATION = Restore()
