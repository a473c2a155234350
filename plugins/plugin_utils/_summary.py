"""The closing lines of a run: what stands now, what was skipped, and the next step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core.model import roles
from ..module_utils._core.rules.status import UNEXPORTED
from . import operations
from ._operation import Operation
from ._registered import EXPORT, Registered


def _exported(export: Mapping[str, Any]) -> list[str]:
    templates = {
        "kubeconfig_dest": "Use it: kubectl --kubeconfig {} get nodes",
        "server_token_dest": "The server token is in {}. Keep it safe: snapshots open only with it.",
        "pinned_server_token_dest": "The pinned server token is in {}. It opens the whole cluster, and never expires.",
        "join_token_dest": f"The join token {export.get('join_token_id', '')} is in {{}}.",
    }
    lines = [text.format(export[key]) for key, text in templates.items() if key in export]
    return [*lines, *([UNEXPORTED] if export.get("token_unexported") else [])]


def _check_mode_lines(operation: Operation, run: Registered, export: Mapping[str, Any]) -> list[str]:
    founder = run.plan.founder_label
    return [
        "This was a dry run, and nothing was changed. With --diff, each task lists what it would do.",
        *([f"{founder} would found the cluster."] if founder else []),
        *operation.check_mode_notes(run),
        *(f"It would {change}." for change in export.get("changes", ())),
        "Next: run it without --check.",
    ]


def _skipped(run: Registered) -> tuple[list[str], list[str]]:
    """Lines on the hosts that Ansible has dropped, which fail the run already, and on the other unreachable ones."""
    dropped = set(run.variables["ansible_play_hosts_all"]) - set(run.variables["ansible_play_hosts"])
    cluster_hosts = roles.cluster_hosts(run.variables["groups"], run.plan.given) if dropped else []
    notes = [f"SKIPPED: {name} failed or did not answer; see above." for name in cluster_hosts if name in dropped]
    failures = [
        f"SKIPPED: {host.name} did not answer ({host.silence})."
        for host in run.all
        if host.silence and host.name not in dropped
    ]
    way_out = ["Next: run again when it is back or, if it is lost, run remove_node."] if failures else []
    return notes, [*failures, *way_out]


def summary(run: Registered, playbook: str) -> dict[str, Any]:
    operation = operations.named(playbook)
    notes, failures = _skipped(run) if operation.needs_every_host else ([], [])
    lines, facts = [f"No step of {playbook} has run on these hosts, so there is nothing to report."], {}
    if any(run.result(name) for name in operation.results):
        export = run.result(EXPORT) if operation.exports else {}
        failures = [*([str(export["msg"])] if export.get("msg") else []), *operation.unfinished(run), *failures]
        facts = operation.facts(run)
        if run.check_mode and not operation.read_only:
            lines = _check_mode_lines(operation, run, export)
        else:
            lines = [*operation.summary(run), *_exported(export)]
    return {
        "playbook": playbook,
        "cluster_name": run.cluster_name if operation.has_cluster else "",
        "kubernetes_version": run.plan.versions.kubernetes,
        "failed": bool(failures),
        "summary": [*lines, *notes, *failures],
        **facts,
    }
