"""Labels and taints that others have set are left alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..model import roles
from ..model.state import Peer

CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"
# This annotation lists what we have set, so that what leaves the inventory also leaves the Node.
_MANAGED = "kubekeel.cluster/managed"
_ROLE_LABELS = {roles.CONTROL_PLANE: CONTROL_PLANE_ROLE, roles.ETCD: "node-role.kubernetes.io/etcd"}


@dataclass(frozen=True)
class LabelsAndTaints:
    name: str
    roles: tuple[str, ...] = (roles.WORKER,)
    labels: dict[str, str] = field(default_factory=dict)
    taints: tuple[str, ...] = ()


def taints_of(node: Peer, configured: tuple[str, ...]) -> list[dict[str, str]]:
    by_role = () if roles.WORKER in node.roles else (f"{CONTROL_PLANE_ROLE}:NoSchedule",)
    found = []
    for word in dict.fromkeys((*by_role, *configured)):
        pair, _, effect = word.rpartition(":")
        key, _, value = pair.partition("=")
        found.append({"key": key, "effect": effect, **({"value": value} if value else {})})
    return found


def _slot(taint: dict[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def patch(wanted: LabelsAndTaints, node: dict[str, Any]) -> dict[str, Any]:
    """Returns a merge patch, which is empty if the Node is as wanted."""
    metadata = node["metadata"]
    labels = {**{_ROLE_LABELS[role]: "" for role in wanted.roles if role in _ROLE_LABELS}, **wanted.labels}
    taints = taints_of(Peer(wanted.name, "", wanted.roles), wanted.taints)
    noted = metadata.get("annotations", {}).get(_MANAGED, "")
    managed = " ".join(sorted([*labels, *map(_slot, taints)]))
    ours = {*noted.split(), *managed.split()}
    current_labels, current_taints = metadata.get("labels", {}), node["spec"].get("taints", [])
    new_labels = {
        key: labels.get(key)
        for key in {*labels, *(ours & set(current_labels))}
        if labels.get(key) != current_labels.get(key)
    }
    managed_taints = [
        {key: value for key, value in each.items() if key != "timeAdded"}
        for each in current_taints
        if _slot(each) in ours
    ]
    if not new_labels and noted == managed and sorted(managed_taints, key=_slot) == sorted(taints, key=_slot):
        return {}
    return {
        "metadata": {
            "resourceVersion": metadata["resourceVersion"],
            "labels": new_labels,
            "annotations": {_MANAGED: managed or None},
        },
        "spec": {"taints": [*(each for each in current_taints if _slot(each) not in ours), *taints]},
    }
