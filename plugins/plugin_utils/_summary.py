from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..module_utils._core.model import roles
from ..module_utils._core.rules.topology import names
from . import _selection, _tags, operations
from ._exports import Exported
from ._founding import cluster_name
from ._operation import Operation
from ._run import Run


def _check_mode_lines(operation: Operation, run: Run, export: Exported) -> list[str]:
    founder = run.plan.founder_label
    return [
        "This was a dry run, and nothing was changed. With --diff, each task lists what it would do.",
        *([f"{founder} would found the cluster."] if founder else []),
        *operation.check_mode_notes(run),
        *(f"It would {change}." for change in export.changes),
        "Next: run it without --check.",
    ]


def _failed(run: Run) -> list[str]:
    """Returns the cluster's hosts that Ansible has dropped."""
    dropped = set(run.variables["ansible_play_hosts_all"]) - set(run.variables["ansible_play_hosts"])
    cluster_hosts = roles.cluster_hosts(run.variables["groups"], run.plan.given) if dropped else []
    return [name for name in cluster_hosts if name in dropped]


def _unanswered(run: Run, failed: Collection[str]) -> list[str]:
    """SSH's reasons name each host's address, so the first stands for all."""
    silent = [host for host in run.all if host.silence and host.name not in failed]
    if not silent:
        return []
    return [
        f"SKIPPED: {names(silent, most=len(silent))} did not answer ({silent[0].silence}).",
        "Next: run again when it is back or, if it is lost, run remove_node.",
    ]


def _left_out(operation: Operation, run: Run) -> list[str]:
    """A plan with an action, as that of `site`, takes blank hosts in."""
    is_for_nodes = operation.needs_every_host and operation.has_cluster and not run.plan.action
    outside = [host for host in run.reachable if is_for_nodes and not _selection.is_current(run, host)]
    return (
        [f"Left out, until site has joined it to the cluster: {names(outside, most=len(outside))}."] if outside else []
    )


def summary(run: Run, playbook: str) -> dict[str, Any]:
    operation = operations.named(
        _tags.IN_PART if (playbook, run.planned.operation) == ("site", _tags.IN_PART) else playbook
    )
    failed = _failed(run)
    failures = [f"SKIPPED: {', '.join(failed)} failed or did not answer; see above."] if failed else []
    failures += _unanswered(run, failed) if operation.needs_every_host else []
    lines, facts = [f"No step of {playbook} has run on these hosts, so there is nothing to report."], {}
    if any(run.has_result(kind) for kind in operation.results):
        export = run.result(Exported) if operation.exports else Exported()
        failures = [*([export.msg] if export.msg else []), *operation.unfinished(run), *failures]
        facts = operation.facts(run)
        if run.check_mode and not operation.read_only:
            lines = _check_mode_lines(operation, run, export)
        else:
            lines = [*operation.summary(run), *_left_out(operation, run), *export.lines()]
    return {
        "playbook": playbook,
        "cluster_name": cluster_name(run) if operation.has_cluster else "",
        "kubernetes_version": run.plan.versions.kubernetes,
        "summary": [*_tags.summary(run), *lines, *failures],
        **({"skipped_parts": skipped} if (skipped := run.option("_site_skips")) else {}),
        **facts,
        "failed": bool(failures or facts.get("failed")),
    }
