from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._core.errors import KeelError
from ..module_utils._core.model import roles
from . import (
    _connection_defaults,
    _planning,
    _rollout,
    _selection,
    _snapshot_moves,
    _summary,
    _surveying,
    _tags,
    operations,
)
from ._run import Run
from .operations.status import ClusterHealth

_SITE = Path(__file__).parents[2] / "playbooks/site.yml"


def names(run: Run, kind: str) -> list[str]:
    return [host.name for host in _selection.selected(run, kind)]


def hosts(run: Run, kind: str) -> list[str]:
    """A play refuses an empty list."""
    return ([] if run.flag("_plays_are_skipped") else names(run, kind)) or ["!all"]


def delegate(run: Run, kind: str = "") -> str:
    """Returns the first host of that kind, or the coordinator. Where there is none, the call skips its task."""
    return (next(iter(names(run, kind)), "") if kind else run.coordinator) or run.name


def is_among(run: Run, kind: str) -> bool:
    """Every host asks, so the others are looked at only for a host that would be chosen if it were alone."""
    if not _selection.selected(run.alone(), kind):
        return False
    # Only servers are ever compared with each other.
    return not roles.is_server(run.host.roles) or run.name in names(run, kind)


def is_for_none(run: Run, kind: str) -> bool:
    """With this as `run_once`, a task that no host needs is skipped once, and not in a new process for each host."""
    return run.name == run.variables["ansible_play_batch"][0] and not _selection.selected(run, kind)


def turns(run: Run, kind: str) -> list[str]:
    """A server of that kind gets all such servers of the batch in their order. Any other host gets none."""
    servers = f"{kind.removesuffix(' servers')} servers"
    found = _selection.selected(run, servers) if _selection.selected(run.alone(), servers) else []
    return [host.name for host in sorted(found, key=_selection.turn_order) if host.name in run.batch]


def is_upgrading(run: Run) -> bool:
    return run.plan.upgrade.is_under_way


def silence(run: Run) -> str:
    return run.host.silence


def has_kept_plan(run: Run, accepted: Sequence[str]) -> bool:
    """Any other plan was made for work that has since been done, so it describes hosts as they no longer are."""
    return _planning.is_shared(run) and run.planned.is_kept and run.planned.operation in accepted


def can_report(run: Run, playbook: str) -> bool:
    has_looked = run.planned.operation == "status" and run.has_result(ClusterHealth)
    return _planning.is_shared(run) and (playbook != "status" or has_looked)


def plays_of_site(_run: Run) -> list[dict[str, Any]]:
    """Returns the plays between the survey and the finish, so that the role `node` follows the playbook's order."""
    return [
        {
            "name": play["name"],
            "kind": re.findall(r"'([^']*)'", play["hosts"])[-1],
            "file": f"{task['ansible.builtin.import_role']['tasks_from']}.yml",
            "in_turn": "serial" in play,
        }
        for play in yaml.safe_load(_SITE.read_bytes())[1:-1]
        for task in play["tasks"]
    ]


_SHARED: tuple[Callable[..., Any], ...] = (
    *(_connection_defaults.interpreter, is_upgrading),
    *(names, hosts, delegate, is_among, is_for_none, turns, silence, has_kept_plan, can_report, plays_of_site),
    *(_surveying.excluded_servers, _snapshot_moves.snapshots_to_move, _summary.summary),
    *(_rollout.rollout_steps, _rollout.rollout_news),
    *(_tags.tags_of_site, _tags.skipped_parts, _tags.operation_of_site, _tags.tag_refusal, _tags.tags_of_refusal),
)
_ALL = {each.__name__: each for each in (*_SHARED, *(q for op in operations.ALL.values() for q in op.questions))}


def answer(run: Run, terms: Sequence[Any]) -> Any:
    name, *arguments = terms or [""]
    if name not in _ALL:
        raise KeelError(f"There is no question {name!r}. See ansible-doc -t lookup kubekeel.cluster.run.")
    signature = inspect.signature(_ALL[name])
    try:
        signature.bind(run, *arguments)
    except TypeError:
        wanted = ", ".join(list(signature.parameters)[1:]) or "nothing"
        raise KeelError(f"After the question {name!r} comes: {wanted}.") from None
    return _ALL[name](run, *arguments)
