from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

from ...module_utils._core.backups import names, recovery
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _opening
from .._call import Options, call
from .._operation import Operation
from .._run import Run

_NEEDED = {"snapshot": "a file, an s3:// URL or latest", "recover_namespace": "the namespace to bring back"}


@dataclass(frozen=True)
class Recovered:
    snapshot: str = ""
    taken: int = 0
    made: tuple[dict[str, str], ...] = ()
    left_out: tuple[dict[str, str], ...] = ()
    not_made: tuple[dict[str, str], ...] = ()


@call(Recovered, _opening.Lacking)
def recover(run: Run) -> Options:
    return {**_opening.options(run), "namespace": run.plan.given["recover_namespace"]}


def _result(run: Run) -> Recovered:
    return run.result(Recovered, run.plan.founder)


def _lines(run: Run, made: str) -> list[str]:
    found = _result(run)
    return [
        f"The namespace {run.plan.given['recover_namespace']} is read from {found.snapshot}, "
        f"{names.when(found.taken, time.time())}.",
        *(f"{made}: {line}" for line in recovery.grouped(found.made) or ["nothing"]),
        *(f"Skipped: {line}" for line in recovery.grouped(found.left_out)),
    ]


class Recover(Operation):
    surveyed_tokens = ()
    results = (Recovered,)

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return _opening.SECRETS

    def plan(self, draft: Draft) -> Plan:
        """keel_token is the snapshot's, which the cluster may have replaced."""
        unset = [
            f"keel_{name} is not set. Set it to {what}."
            for name, what in _NEEDED.items()
            if name not in draft.plan.given
        ]
        server = draft.newest_server()
        refuse_all([*draft.problems, *unset])
        plan = draft.for_cluster_of(server)
        able = [
            host
            for host in draft.reachable_in_run
            if host.membership.node.has_etcd and host.membership.epoch == plan.epoch
        ]
        if not able:
            raise KeelError.unchanged("No etcd host of this run answered.", "Bring one up, or run without --limit.")
        return _opening.for_reader(draft.hosts, sorted(able, key=lambda host: not host.membership.serving), plan)

    def summary(self, run: Run) -> list[str]:
        return _lines(run, "Made") if _result(run).snapshot else ["The namespace is not recovered."]

    def check_mode_notes(self, run: Run) -> list[str]:
        return _lines(run, "Would make") if _result(run).snapshot else []

    def unfinished(self, run: Run) -> list[str]:
        lines = [f"COULD NOT MAKE: {line}" for line in recovery.grouped(_result(run).not_made)]
        return [*lines, "Next: correct that, and run recover again. It makes only what is missing."] if lines else []

    def facts(self, run: Run) -> dict[str, Any]:
        found = _result(run)
        return {"recovered": {name: len(getattr(found, name)) for name in ("made", "left_out", "not_made")}}


OPERATION = Recover()
