"""Surveys for a summary when the run has left no plan. There may be no cluster."""

from __future__ import annotations

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.rules.planning import Draft, Plan
from .._operation import Operation


class Report(Operation):
    works_without_groups = True

    def plan(self, draft: Draft) -> Plan:
        server = draft.newest_server()
        refuse_all(draft.problems)
        return draft.for_cluster_of(server) if server else draft.plan


OPERATION = Report()
