from __future__ import annotations

from dataclasses import dataclass, replace

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.revocation import asking
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _enforcing, _kubeconfig, _secret_files
from .._call import Options, call, the_cluster
from .._operation import Operation
from .._run import Run

_ENTRIES = "kubeconfig paths, ids, user:NAME or node:NAME"


@dataclass(frozen=True)
class Revoked:
    notes: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()


@call(Revoked, about=the_cluster)
def revoke(run: Run) -> Options:
    """Only a file's certificates leave the controller, and never its keys."""
    words, certificates, problems = [], [], []
    for word in run.plan.given["revoke"]:
        if asking.split(word)[0] != asking.FILE:
            words.append(word)
            continue
        try:
            certificates.append(
                {"source": word, "certificate": _kubeconfig.certificates_in(_secret_files.path_of(word))}
            )
        except ValueError as error:
            problems.append(f"keel_revoke has {word[:200]!r}, and {error}. Give {_ENTRIES}.")
    refuse_all(problems)
    return {"credentials": words, "certificates": certificates}


class Revoke(Operation):
    results = (Revoked,)
    selections = {"enforcing": _enforcing.enforcing}

    def plan(self, draft: Draft) -> Plan:
        unset = [] if draft.plan.given.get("revoke") else [f"keel_revoke is empty. Set it to {_ENTRIES}."]
        return super().plan(replace(draft, problems=(*draft.problems, *unset)))

    def summary(self, run: Run) -> list[str]:
        return [
            *run.result(Revoked).notes,
            *_enforcing.lines(run),
            "Next: if your own kubeconfig was among them, run kubeconfig for a new one.",
        ]

    def check_mode_notes(self, run: Run) -> list[str]:
        return [f"It would {change}." for change in run.result(Revoked).changes] or ["There is nothing to revoke."]


OPERATION = Revoke()
