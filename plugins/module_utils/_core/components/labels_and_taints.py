"""A Node's labels and taints. Those that others have set are left alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..model import roles
from ..model.state import Peer
from . import configs

# Lists what we have set, so that what leaves the inventory also leaves the Node.
_MANAGED = "kubekeel.cluster/managed"
_ROLE_LABELS = {roles.CONTROL_PLANE: configs.CONTROL_PLANE_ROLE, roles.ETCD: "node-role.kubernetes.io/etcd"}


@dataclass(frozen=True)
class LabelsAndTaints:
    name: str
    roles: tuple[str, ...] = (roles.WORKER,)
    labels: dict[str, str] = field(default_factory=dict)
    taints: tuple[str, ...] = ()


def _slot(taint: dict[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def patch(wanted: LabelsAndTaints, node: dict[str, Any]) -> dict[str, Any]:
    """A merge patch; empty if the Node is as wanted."""
    metadata = node["metadata"]
    labels = {**{_ROLE_LABELS[role]: "" for role in wanted.roles if role in _ROLE_LABELS}, **wanted.labels}
    taints = configs.taints(Peer(wanted.name, "", wanted.roles), wanted.taints)
    noted = metadata.get("annotations", {}).get(_MANAGED, "")
    managed = " ".join(sorted([*labels, *map(_slot, taints)]))
    ours = {*noted.split(), *managed.split()}
    held_labels, held_taints = metadata.get("labels", {}), node["spec"].get("taints", [])
    new_labels = {
        key: labels.get(key) for key in {*labels, *(ours & set(held_labels))} if labels.get(key) != held_labels.get(key)
    }
    own_taints = [
        {key: value for key, value in each.items() if key != "timeAdded"} for each in held_taints if _slot(each) in ours
    ]
    if not new_labels and noted == managed and sorted(own_taints, key=_slot) == sorted(taints, key=_slot):
        return {}
    return {
        "metadata": {
            "resourceVersion": metadata["resourceVersion"],
            "labels": new_labels,
            "annotations": {_MANAGED: managed or None},
        },
        "spec": {"taints": [*(each for each in held_taints if _slot(each) not in ours), *taints]},
    }
