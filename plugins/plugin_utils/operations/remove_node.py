"""Take the nodes in keel_nodes out of the cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.inputs import scopes
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import planning
from ...module_utils._core.rules.planning import Draft, Plan
from .._operation import Operation
from .._registered import Registered
from . import reset

_REMOVAL = "_cluster_removal"


def _leaving(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if host.is_named(run.plan.given.get("nodes", ()))]


def _nodes_to_remove(run: Registered) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    for word in run.plan.given.get("nodes", ()):
        host = next((host for host in run.all if host.is_named([word])), None)
        if host is None:
            found.append({"name": word})
        else:
            # The host that is then reset is the one to remove, whatever the inventory now calls it.
            name = host.membership.node.name or host.node_name or host.name
            found.append({"name": name, "aliases": [*host.stated_ips, *host.aliases], "listed": True})
    return found


class RemoveNode(Operation):
    takes_damaged_hosts = True
    results = (_REMOVAL,)
    selections = {"leaving": _leaving}
    questions = {"leavers": _nodes_to_remove}

    def variables(self, hosts: Sequence[InventoryHost]) -> scopes.Agreed:
        values, conflicts = super().variables(hosts)
        leaving = [host for host in hosts if host.is_named(values.get("nodes", ()))]
        timeout, timeout_conflicts = scopes.preferring(leaving, hosts, ["drain_timeout"])
        return {**values, **timeout}, {**conflicts, **timeout_conflicts}

    def plan(self, draft: Draft) -> Plan:
        nodes = draft.plan.given.get("nodes", ())
        server = draft.newest_server(avoid=nodes)
        refuse_all([*draft.problems, *planning.token_problems(server)])
        plan = draft.for_cluster_of(server)
        problems = [] if nodes else ["keel_nodes is empty. Set it to the nodes to remove."]
        if plan.given.get("confirm") != plan.cluster_name:
            problems.append(
                "remove_node deletes the nodes' data and automatic snapshots. "
                f"To go ahead, set keel_confirm={plan.cluster_name}."
            )
        refuse_all(problems)
        return plan

    def summary(self, run: Registered) -> list[str]:
        removed, cluster = ", ".join(run.result(_REMOVAL)["nodes"]), run.cluster_name
        return [
            f"Removed from {cluster}: {removed}." if removed else f"{cluster} has none of those nodes.",
            *reset.what_stays(run, _leaving(run)),
            "Next: take them out of the inventory, or site adds them again.",
            "Clean any that did not answer with reset, which deletes its data and its automatic snapshots.",
        ]


OPERATION = RemoveNode()
