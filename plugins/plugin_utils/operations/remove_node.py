from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.inputs import scopes
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import planning
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _enforcing
from .._call import Options, call, the_cluster
from .._operation import Operation
from .._run import Run
from . import reset


@dataclass(frozen=True)
class Removed:
    nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cleared:
    exposed: tuple[str, ...] = ()


def _leaving(run: Run) -> list[InventoryHost]:
    return [host for host in run.reachable if host.is_named(run.plan.given.get("nodes", ()))]


def _nodes_to_remove(run: Run) -> list[dict[str, Any]]:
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


def _may_discard(run: Run) -> bool:
    """A node outside the inventory has no variables, so only a value that all hosts have counts for it."""
    named = ([host for host in run.all if host.is_named([word])] for word in run.plan.given.get("nodes", ()))
    return all(host.given.get("drain_discard") for hosts in named for host in hosts or run.all)


@call(Removed, about=the_cluster)
def remove(run: Run) -> Options:
    seen = {host.membership.node.name: {"filled_volumes": host.survey.filled_volumes} for host in run.reachable}
    return {
        "nodes": [{**each, **seen.get(each["name"], {})} for each in _nodes_to_remove(run)],
        "state": run.option("cluster_removal_state"),
        "drain_timeout": run.plan.given.get("drain_timeout"),
        "drain_discard": _may_discard(run),
    }


@call(Cleared, about=the_cluster)
def clear_servers(run: Run) -> Options:
    """A host whose reset has failed has left no result."""
    blanked = (host for host in _leaving(run) if run.state.get(reset.Blanked, host.name))
    return {"state": "cleared", "servers": [host.membership.node.name or host.node_name for host in blanked]}


class RemoveNode(Operation):
    takes_damaged_hosts = True
    results = (Removed,)
    selections = {"leaving": _leaving}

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

    def summary(self, run: Run) -> list[str]:
        removed, cluster = ", ".join(run.result(Removed).nodes), run.plan.cluster_name
        return [
            f"Removed from {cluster}: {removed}." if removed else f"{cluster} has none of those nodes.",
            *_enforcing.lines(run),
            *reset.what_stays(run, _leaving(run)),
            *(
                f"{server} was not cleaned, and knew every key. status fails until rotate_all has replaced them."
                for server in run.result(Cleared).exposed
            ),
            "Next: take them out of the inventory, or site adds them again.",
            "Clean any that did not answer with reset, which deletes its data and its automatic snapshots.",
        ]


OPERATION = RemoveNode()
