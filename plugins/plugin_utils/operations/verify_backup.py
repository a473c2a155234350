from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core.backups import names
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.model import roles
from ...module_utils._core.rules import planning, preflight, restoring
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _opening
from .._call import Options, call
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class Verified:
    snapshot: str = ""
    taken: int = 0
    cluster_name: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    kinds: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    unread: tuple[str, ...] = ()


@call(Verified, _opening.Lacking)
def verify_backup(run: Run) -> Options:
    return _opening.options(run)


class VerifyBackup(Operation):
    read_only = works_without_groups = True
    surveyed_tokens = ()
    results = (Verified,)

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return _opening.SECRETS

    def plan(self, draft: Draft) -> Plan:
        """An agent is never given the cluster's keys, so it opens no snapshot."""
        draft.require_reachable_host()
        server = draft.newest_server()
        plan = planning.coordinated_by(server, draft.plan) if server else draft.plan
        able = [host for host in draft.reachable_in_run if roles.ETCD in host.roles]
        able = [host for host in able if host.membership.node.has_etcd or not host.joined]
        refuse_all([*draft.problems, *preflight.by_host([host for host in able if not host.joined], preflight.system)])
        if not able:
            raise KeelError.unchanged(
                "No etcd host of this run answered.", "Name one, or a blank host in the group server."
            )
        return _opening.for_reader(draft.hosts, able, replace(plan, given={"snapshot": restoring.LATEST, **plan.given}))

    def summary(self, run: Run) -> list[str]:
        found = run.result(Verified, run.plan.founder)
        if not found.snapshot:
            return ["The snapshot is not proved."]
        counts = sorted(found.counts.items(), key=lambda each: -each[1])
        return [
            f"{found.snapshot} restores. It was {names.when(found.taken, time.time())}.",
            f"It is of {found.cluster_name}, with Kubernetes {found.versions['kubernetes_version']} and etcd "
            f"{found.versions['etcd_version']}, and was opened on {run.plan.founder}.",
            f"{found.kinds} kinds were listed, with {sum(found.counts.values())} objects. "
            f"All {found.counts.get('Secret', 0)} Secrets decrypt.",
            ", ".join(f"{count} {kind}" for kind, count in counts),
            *(f"WARNING: not read without its conversion webhook: {each}" for each in found.unread),
        ]

    def facts(self, run: Run) -> dict[str, Any]:
        found = run.result(Verified, run.plan.founder)
        return {
            "cluster_name": found.cluster_name,
            "backup": {"snapshot": found.snapshot, "taken": found.taken, "counts": found.counts},
        }


OPERATION = VerifyBackup()
