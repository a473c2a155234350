"""Restore the cluster from a snapshot, or from a surviving etcd member."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.model import settings
from ...module_utils._core.model.settings import ClusterSettings
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import dropped_settings, planning, restoring
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _selection
from .._operation import PAST_KUBEADM, Operation
from .._registered import Registered

_RESTORE, _STAGED = "_node_restore", "_node_staged"


def _survivors(run: Registered) -> list[InventoryHost]:
    return [] if run.plan.founder else [host for host in run.reachable if host.membership.node.has_etcd]


def _restoring(run: Registered) -> list[InventoryHost]:
    def progress(host: InventoryHost) -> tuple[int, int]:
        examined = run.of(host.name, _RESTORE)
        return examined.get("epoch", 0), examined.get("revision", 0)

    # Later steps register over the survivors' results, so the one that has staged is remembered by that.
    staged = [host for host in _survivors(run) if run.of(host.name, _STAGED)]
    return _selection.founder(run) or staged or sorted(_survivors(run), key=progress, reverse=True)[:1]


def _staged(run: Registered) -> Any:
    return run.of(_restoring(run)[0].name, _STAGED)


def _hosts_of_step(run: Registered, state: str) -> str:
    kinds = {"examined": "survivors", "stopped": "reachable servers", "started": "restoring", "finished": "restored"}
    if state not in kinds:
        raise KeelError(f"node_restore_state is {state!r}. Use one of: {', '.join(kinds)}.")
    return kinds[state]


class Restore(Operation):
    beside_adoption = PAST_KUBEADM
    applies_manifests = writes_files = True
    results = (_RESTORE, _STAGED)
    selections = {
        "survivors": _survivors,
        "restoring": _restoring,
        "restored": lambda run: [host for host in run.reachable if host.survey.restore],
        "rehearsing": lambda run: run.reachable if run.check_mode else [],
    }
    questions = {"staged": _staged, "restore_step_hosts": _hosts_of_step}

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
        # Its keel_confirm also counts for the site that ends it, by when the servers have forgotten these.
        dropped = dropped_settings.of_nodes(draft.reachable_in_run, dropped_settings.OF_SITE)
        return replace(plan, founder=chosen.name if chosen else "", warnings=dropped_settings.warnings(dropped))

    def summary(self, run: Registered) -> list[str]:
        return ["Next: once the restore has started, run site, which joins every other host."]


OPERATION = Restore()
