"""The lookup's questions about what a drain may lose."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.model.survey import InventoryHost
from . import _host_questions, operations
from ._operation import Question
from ._registered import Registered

# The kind of hosts that each playbook drains.
_DRAINED = {"reboot": "joined", "maintain": "unmaintained", "upgrade": "old_kubelet"}


def _may_discard(host: InventoryHost) -> bool:
    return bool(host.given.get("drain_discard"))


def _drains(run: Registered, playbook: str) -> list[dict[str, Any]]:
    """The option `nodes` of `drain_check`."""
    return [
        {"name": host.membership.node.name, "filled_volumes": list(host.survey.filled_volumes)}
        for host in _host_questions.selected(run, _DRAINED[playbook])
        if host.membership.node.runs_pods and not _may_discard(host)
    ]


def _leavers_with_volumes(run: Registered) -> list[dict[str, Any]]:
    """The option `nodes` of `removal`."""
    seen = {host.membership.node.name: {"filled_volumes": list(host.survey.filled_volumes)} for host in run.reachable}
    leavers = operations.named("remove_node").questions["leavers"](run)
    return [{**each, **seen.get(each["name"], {})} for each in leavers]


def _leavers_discard(run: Registered) -> bool:
    """A node outside the inventory has no variables, so only a value that all hosts have counts for it."""
    words = run.plan.given.get("nodes", ())
    return all(
        _may_discard(host) for word in words for host in [each for each in run.all if each.is_named([word])] or run.all
    )


QUESTIONS: dict[str, Question] = {
    "drains": _drains,
    "leavers_with_volumes": _leavers_with_volumes,
    "leavers_discard": _leavers_discard,
}
