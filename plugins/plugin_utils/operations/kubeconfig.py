"""Write a kubeconfig, the administrator's or a person's, and the server token."""

from __future__ import annotations

from dataclasses import replace
from typing import Any
from urllib.parse import quote

from ...module_utils._core.inputs import table
from ...module_utils._core.rules.planning import Draft, Plan
from .._operation import ANY_PHASE, Operation
from .._registered import EXPORT, Registered


def _person(run: Registered) -> dict[str, Any]:
    """Empty in every other playbook, which writes the administrator's."""
    given = run.plan.given
    if "kubeconfig_user" not in given or run.planned.get("operation") not in ("kubeconfig", "operate"):
        return {}
    ttl = given.get("kubeconfig_ttl", table.default("kubeconfig_ttl"))
    return {"user": given["kubeconfig_user"], "groups": given.get("kubeconfig_groups", []), "ttl": str(ttl)}


def _path(run: Registered) -> str:
    suffix = f"-{quote(person['user'], safe='@')}" if (person := _person(run)) else ""
    return str(run.plan.given.get("kubeconfig") or f"~/.kube/{run.cluster_name}{suffix}.kubeconfig")


class Kubeconfig(Operation):
    beside_adoption = ANY_PHASE
    writes_files = exports = True
    results = (EXPORT,)
    questions = {"kubeconfig_path": _path, "kubeconfig_person": _person}

    def plan(self, draft: Draft) -> Plan:
        given = draft.plan.given
        problems = [
            f"keel_{name} is set, and keel_kubeconfig_user is not: this would be the administrator's kubeconfig. "
            "Set that too."
            for name in ("kubeconfig_groups", "kubeconfig_ttl")
            if given.get(name) and "kubeconfig_user" not in given
        ]
        return super().plan(replace(draft, problems=(*draft.problems, *problems)))

    def summary(self, run: Registered) -> list[str]:
        if not (person := _person(run)):
            return [f"The kubeconfig of {run.cluster_name} is up to date."]
        groups = ", ".join(person["groups"]) or "no group"
        return [
            f"The kubeconfig is for {person['user']}, in {groups}, and works for {int(person['ttl']) // 60} minutes. "
            "It has the rights that your role bindings give those names."
        ]


OPERATION = Kubeconfig()
