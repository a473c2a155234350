from __future__ import annotations

from dataclasses import dataclass, replace

from ...module_utils._core.components import needs
from ...module_utils._core.errors import refuse_all
from ...module_utils._core.model import roles
from ...module_utils._core.model.upgrade_state import RETURNING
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


@call()
def prepare_for_upgrade(run: Run) -> Options:
    """During an upgrade, a server needs the cluster's version for its kubelet, and the next for its control plane."""
    upgrade = run.plan.upgrade
    if not upgrade.is_under_way:
        return None
    options = prepare(run) or {}
    is_server = roles.is_server(options["roles"])
    if run.host.joined and not is_server:
        return None
    ends = (upgrade.origin, upgrade.target) if is_server and upgrade.phase != RETURNING else (upgrade.origin,)
    for version in (each.kubernetes for each in ends if each.kubernetes != run.plan.versions.kubernetes):
        binaries = needs.binaries(options["roles"], replace(run.plan.versions, kubernetes=version), {})
        if not {each.path for each in binaries} <= set(run.host.survey.installed.programs):
            return {**options, "settings": {**options["settings"], "kubernetes_version": version}, "survey": None}
    return None


class Prepare(Operation):
    works_without_groups = installs = needs_every_host = takes_damaged_hosts = True
    has_cluster = False
    results = (Prepared,)

    def plan(self, draft: Draft) -> Plan:
        draft.require_reachable_host()
        server, plan = draft.newest_server(), draft.plan
        unsupported = preflight.by_host(draft.reachable_in_run, preflight.system)
        refuse_all([*draft.problems, *planning.token_problems(server), *unsupported])
        if server is None:
            return plan
        cluster = server.membership
        return replace(plan, versions=cluster.versions.overridden(plan.shared), upgrade=cluster.upgrade)

    def summary(self, run: Run) -> list[str]:
        return [f"Prepared: {names(run.playing)}. Next: run site, or write /etc/kubekeel/join.yaml on a host."]


OPERATION = Prepare()
