from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

from ...module_utils._core.inputs import table
from ...module_utils._core.rules import status
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _exports
from .._call import Options, call, the_cluster
from .._exports import Access, Exported
from .._founding import cluster_name
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class Listed:
    credentials: tuple[dict[str, Any], ...] = ()


def _person(run: Run) -> dict[str, Any]:
    """Returns {} in the playbooks that write only the administrator's kubeconfig."""
    given = run.plan.given
    if "kubeconfig_user" not in given or run.planned.operation not in ("kubeconfig", "operate"):
        return {}
    ttl = given.get("kubeconfig_ttl", table.default("kubeconfig_ttl"))
    return {"user": given["kubeconfig_user"], "groups": given.get("kubeconfig_groups", []), "kubeconfig_ttl": str(ttl)}


def _path(run: Run) -> str:
    suffix = f"-{quote(person['user'], safe='@')}" if (person := _person(run)) else ""
    return str(run.plan.given.get("kubeconfig") or f"~/.kube/{cluster_name(run)}{suffix}.kubeconfig")


def _lists(run: Run) -> bool:
    return run.planned.operation == "kubeconfig" and run.plan.given.get("kubeconfig_action") == "list"


@call(Listed, about=the_cluster)
def list_credentials(_run: Run) -> Options:
    return {"state": "listed"}


def _rows(run: Run) -> list[str]:
    rows = [
        (each["id"], each["user"], ",".join(each["groups"]), each["issued"], each["server"], each["expires"])
        for each in run.result(Listed).credentials
    ]
    if not rows:
        return [f"No credential that {cluster_name(run)} has issued to a person still works."]
    header = ("ID", "USER", "GROUPS", "ISSUED", "ON", "EXPIRES")
    return [*status.table([header, *rows]), "Next: to end one, run revoke with keel_revoke=ID."]


@call(Exported, about=the_cluster)
def export(run: Run) -> Options:
    if not run.coordinator:
        return None
    access = run.result(Access).access if run.flag("_cluster_has_access") else run.option("cluster_access")
    kubeconfig = {"kubeconfig": True, "kubeconfig_dest": _path(run), "access": access or None}
    return {**kubeconfig, **_person(run), **_exports.server_token(run, by_default=not _person(run))}


class Kubeconfig(Operation):
    writes_files = exports = True
    results = (Exported, Listed)
    selections = {
        "listing": lambda run: run.any if _lists(run) else [],
        "exporting": lambda run: [] if _lists(run) else run.any,
    }

    def plan(self, draft: Draft) -> Plan:
        given = draft.plan.given
        problems = [
            f"keel_{name} is set, and keel_kubeconfig_user is not: this would be the administrator's kubeconfig. "
            "Set that too."
            for name in ("kubeconfig_groups", "kubeconfig_ttl")
            if given.get(name) and "kubeconfig_user" not in given
        ]
        return super().plan(replace(draft, problems=(*draft.problems, *problems)))

    def summary(self, run: Run) -> list[str]:
        if _lists(run):
            return _rows(run)
        if not (person := _person(run)):
            return [f"The kubeconfig of {cluster_name(run)} is up to date."]
        groups, minutes = ", ".join(person["groups"]) or "no group", int(person["kubeconfig_ttl"]) // 60
        return [
            f"The kubeconfig is for {person['user']}, in {groups}, and works for {minutes} minutes. "
            "It has the rights that your role bindings give those names.",
            f"To end it sooner, run revoke with keel_revoke={run.result(Exported).credential_id}.",
        ]

    def check_mode_notes(self, run: Run) -> list[str]:
        return _rows(run) if _lists(run) else []

    def facts(self, run: Run) -> dict[str, Any]:
        return {"credentials": list(run.result(Listed).credentials)} if _lists(run) else {}


OPERATION = Kubeconfig()
