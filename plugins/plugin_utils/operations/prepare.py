"""Install packages and binaries, with or without a cluster."""

from __future__ import annotations

from dataclasses import replace

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.rules import planning, preflight
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .._operation import ANY_PHASE, Operation
from .._registered import PREPARED, Registered


def _roles_to_prepare(run: Registered) -> list[str]:
    """A blank host on standby may be told to join in any role."""
    host = run.require_host()
    return ["server"] if run.flag("node_standby") and not host.joined else list(host.roles)


class Prepare(Operation):
    beside_adoption = ANY_PHASE
    works_without_groups = installs = needs_every_host = takes_damaged_hosts = True
    has_cluster = False
    results = (PREPARED,)
    questions = {"roles_to_prepare": _roles_to_prepare}

    def plan(self, draft: Draft) -> Plan:
        draft.require_reachable_host()
        server, plan = draft.newest_server(), draft.plan
        unsupported = preflight.by_host(draft.reachable_in_run, preflight.system)
        refuse_all([*draft.problems, *planning.token_problems(server), *unsupported])
        return replace(plan, versions=server.membership.versions.overridden(plan.shared)) if server else plan

    def summary(self, run: Registered) -> list[str]:
        return [f"Prepared: {names(run.playing)}. Next: run site, or write /etc/kubekeel/join.yaml on a host."]


OPERATION = Prepare()
