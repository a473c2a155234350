"""Make hosts blank again. They may belong to different clusters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.inputs import scopes
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import preflight
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .._operation import Operation
from .._registered import RESET, Registered


def _confirmation(host: InventoryHost, plan: Plan) -> str:
    """The host's own comes before that of the run."""
    return str(host.given.get("confirm", plan.given.get("confirm", "")))


class Reset(Operation):
    needs_every_host = True
    has_cluster = False
    results = (RESET,)
    questions = {"confirm": lambda run: _confirmation(run.require_host(), run.plan)}

    def variables(self, hosts: Sequence[InventoryHost]) -> scopes.Agreed:
        values, conflicts = super().variables(hosts)
        # Each host may confirm its own cluster.
        return values, {name: conflict for name, conflict in conflicts.items() if name != "confirm"}

    def plan(self, draft: Draft) -> Plan:
        def check(host: InventoryHost) -> Iterator[str]:
            name = host.membership.cluster_name
            if host.joined and _confirmation(host, draft.plan) != name:
                yield (
                    f"reset deletes its data, its snapshots and its place in the cluster {name}. "
                    f"To go ahead, set keel_confirm={name}."
                )

        draft.require_reachable_host()
        refuse_all([*draft.problems, *preflight.by_host(draft.reachable_in_run, check)])
        return draft.plan

    def summary(self, run: Registered) -> list[str]:
        return [f"Blank again: {names(run.playing)}. Next: run site to build a new cluster."]


OPERATION = Reset()
