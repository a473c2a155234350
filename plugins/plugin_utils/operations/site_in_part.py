"""This is the playbook site when its tags skip the nodes: it applies manifests or charts to the cluster as it is."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...module_utils._core.addons import refusals
from ...module_utils._core.components import needs
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.model import settings
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import restoring
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .. import _founding, _selection, _service_ranges, _surveying, _tags
from .._cluster_config import ClusterConfigured, addon_lines
from .._operation import Operation
from .._run import Run

_OF_NODES = ("uncompared", "pending", "joining", "restored", "parting", "untried", "copying")


def _lacking_helm(run: Run) -> list[InventoryHost]:
    version = run.plan.shared.get("helm_version")
    if not version or _tags.CHARTS in _tags.skipped_parts(run):
        return []
    servers = _selection.selected(run, "joined servers")
    return [host for host in servers if needs.helm(version).path not in host.survey.installed.programs]


class SiteInPart(Operation):
    applies_manifests = writes_files = exports = True
    results = (ClusterConfigured,)
    own_selections = {**dict.fromkeys(_OF_NODES, lambda _run: []), "unprepared": _lacking_helm}

    def plan(self, draft: Draft) -> Plan:
        draft.require_reachable_host()
        restoring.check_none_unfinished(draft.hosts)
        way_out = "Run site without tags, or with the tag nodes too."
        if any(host.survey.restore == restoring.STARTED for host in draft.hosts):
            raise KeelError.unchanged("A restore is not finished, and the tags skip the nodes.", way_out)
        if not any(host.joined or host.silence for host in draft.hosts):
            raise KeelError.unchanged("No host is in a cluster yet, and the tags skip the nodes.", way_out)
        plan, nodes = super().plan(draft), [host for host in draft.hosts if host.joined]
        refuse_all(_service_ranges.problems(nodes, plan, nodes[0].membership.settings))
        return plan

    def with_files(self, run: Run, plan: Plan, loader: Any) -> Plan:
        """The add-ons' settings are saved with the charts. One that is unset stays, and an empty one is emptied."""
        if _tags.CHARTS in _tags.skipped_parts(run):
            return plan
        hosts = _surveying.surveyed_hosts(run)
        emptied: dict[str, Any] = {
            name: [] for name in settings.OF_ADDONS if any(name in host.mentioned for host in hosts)
        }
        plan = replace(plan, shared={**emptied, **plan.shared})
        stored = next(host.membership.settings for host in hosts if host.name == plan.coordinator)
        stated = {name: value for name, value in plan.shared.items() if name in settings.OF_ADDONS}
        refuse_all(list(refusals.addresses(hosts, settings.overlay(stored, stated))))
        return plan

    def summary(self, run: Run) -> list[str]:
        applied = [part for part in _tags.PARTS if part not in _tags.skipped_parts(run)]
        outside = [host for host in run.reachable if not _selection.is_current(run, host)]
        silent = [host for host in run.all if host.silence]
        return [
            f"The {' and '.join(applied)} of the cluster {_founding.cluster_name(run)} are up to date.",
            *addon_lines(run),
            *([f"Not in the cluster, until site runs with the nodes: {names(outside)}."] if outside else []),
            *([f"Did not answer, and was not needed: {names(silent)}."] if silent else []),
        ]


OPERATION = SiteInPart()
