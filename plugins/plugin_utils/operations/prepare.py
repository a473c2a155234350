from __future__ import annotations

from dataclasses import dataclass, replace

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.rules import planning, preflight
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .. import _node_options
from .._call import Options, call
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class Prepared:
    changed: bool = False


@call(Prepared)
def prepare(run: Run) -> Options:
    """A blank host on standby may be told to join in any role."""
    host, node, standby = run.host, _node_options.node(run), run.flag("node_standby")
    return {
        **node,
        "roles": ["server"] if standby and not host.joined else host.roles,
        "settings": {**node["settings"], **(run.option("node_versions") or {})},
        "standby": standby,
        "survey": None if run.flag("node_resurvey") else host.survey,
    }


class Prepare(Operation):
    works_without_groups = installs = needs_every_host = takes_damaged_hosts = True
    has_cluster = False
    results = (Prepared,)

    def plan(self, draft: Draft) -> Plan:
        draft.require_reachable_host()
        server, plan = draft.newest_server(), draft.plan
        unsupported = preflight.by_host(draft.reachable_in_run, preflight.system)
        refuse_all([*draft.problems, *planning.token_problems(server), *unsupported])
        return replace(plan, versions=server.membership.versions.overridden(plan.shared)) if server else plan

    def summary(self, run: Run) -> list[str]:
        return [f"Prepared: {names(run.playing)}. Next: run site, or write /etc/kubekeel/join.yaml on a host."]


OPERATION = Prepare()
