"""A node's object tells whether it could take a pod. Only the scheduler knows whether the pod fits."""

from __future__ import annotations

from typing import Any

from ..components import coredns

Object = dict[str, Any]

# A controller takes these taints off a moment after their node is Ready and uncordoned.
_PASSING = (*coredns.LOST_NODE, "node.kubernetes.io/unschedulable")


def _tolerates(toleration: Object, taint: Object) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]) or toleration.get("key") not in (
        None,
        "",
        taint["key"],
    ):
        return False
    return toleration.get("operator") == "Exists" or bool(toleration.get("value", "") == taint.get("value", ""))


def admits(node: Object, pod: Object) -> bool:
    """The scheduler would rather put a pod beside its twin than on a node that is tainted PreferNoSchedule."""
    tolerations = pod["spec"].get("tolerations") or ()
    taints = (each for each in node["spec"].get("taints") or () if each["key"] not in _PASSING)
    return (
        not node["spec"].get("unschedulable")
        and pod["spec"].get("nodeSelector", {}).items() <= node["metadata"].get("labels", {}).items()
        and all(any(_tolerates(each, taint) for each in tolerations) for taint in taints)
    )


def is_returning(node: Object) -> bool:
    return any(each["key"] in _PASSING for each in node["spec"].get("taints") or ())
