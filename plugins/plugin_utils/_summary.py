"""The closing lines of a run: what stands now, what was skipped, and the next step."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..module_utils._core.model import roles
from ..module_utils._core.rules.status import UNEXPORTED
from ..module_utils._core.rules.topology import names
from . import _selection, operations
from ._operation import Operation
from ._registered import EXPORT, Registered


def _exported(export: Mapping[str, Any]) -> list[str]:
    context = export.get("kubeconfig_context")
    templates = {
        # A kubeconfig that holds other clusters too keeps its current context.
        "kubeconfig_dest": f"Use it: kubectl --kubeconfig {{0}}{' --context {1}' if context else ''} get nodes",
        "server_token_dest": "The server token is in {}. Keep it safe: snapshots open only with it.",
        "pinned_server_token_dest": "The pinned server token is in {}. It opens the whole cluster, and never expires.",
        "join_token_dest": f"The join token {export.get('join_token_id', '')} is in {{}}.",
    }
    lines = [text.format(export[key], context) for key, text in templates.items() if key in export]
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


def _failed(run: Registered) -> list[str]:
    """The cluster's hosts that Ansible has dropped from the run."""
    dropped = set(run.variables["ansible_play_hosts_all"]) - set(run.variables["ansible_play_hosts"])
    cluster_hosts = roles.cluster_hosts(run.variables["groups"], run.plan.given) if dropped else []
    return [name for name in cluster_hosts if name in dropped]


def _unanswered(run: Registered, failed: Collection[str]) -> list[str]:
    """SSH's reasons name each host's address, so the first stands for all."""
    silent = [host for host in run.all if host.silence and host.name not in failed]
    if not silent:
        return []
    return [
        f"SKIPPED: {names(silent, most=len(silent))} did not answer ({silent[0].silence}).",
        "Next: run again when it is back or, if it is lost, run remove_node.",
    ]


def _left_out(operation: Operation, run: Registered) -> list[str]:
    """A plan with an action, as that of `site`, takes blank hosts in."""
    is_for_nodes = operation.needs_every_host and operation.has_cluster and not run.plan.action
    outside = [host for host in run.reachable if is_for_nodes and not _selection.is_current(run, host)]
    return (
        [f"Left out, until site has joined it to the cluster: {names(outside, most=len(outside))}."] if outside else []
    )


def summary(run: Registered, playbook: str) -> dict[str, Any]:
    operation = operations.named(playbook)
    failed = _failed(run)
    failures = [f"SKIPPED: {', '.join(failed)} failed or did not answer; see above."] if failed else []
    failures += _unanswered(run, failed) if operation.needs_every_host else []
    lines, facts = [f"No step of {playbook} has run on these hosts, so there is nothing to report."], {}
    if any(run.result(name) for name in operation.results):
        export = run.result(EXPORT) if operation.exports else {}
        failures = [*([str(export["msg"])] if export.get("msg") else []), *operation.unfinished(run), *failures]
        facts = operation.facts(run)
        if run.check_mode and not operation.read_only:
            lines = _check_mode_lines(operation, run, export)
        else:
            lines = [*operation.summary(run), *_left_out(operation, run), *_exported(export)]
    return {
        "playbook": playbook,
        "cluster_name": run.cluster_name if operation.has_cluster else "",
        "kubernetes_version": run.plan.versions.kubernetes,
        "summary": [*lines, *failures],
        **facts,
        "failed": bool(failures or facts.get("failed")),
    }
