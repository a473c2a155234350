"""Replace CAs and keys: the playbooks rotate_ca and rotate_encryption_key, and the rounds of rotate_token."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.inputs import scopes
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules.planning import Plan
from .. import _selection
from .._operation import RUN_STATUS, Operation
from .._registered import ROTATION, Registered


def _waiting(run: Registered) -> list[str]:
    return list(run.of_cluster(ROTATION).get("waiting", ()))


def _rotating(run: Registered) -> list[InventoryHost]:
    nodes = {host.node_name: host for host in _selection.joined(run)}
    return [nodes[name] for name in _waiting(run) if name in nodes]


def _rotated(run: Registered) -> list[InventoryHost]:
    return _selection.joined(run) if run.of_cluster(ROTATION).get("changed") and not _waiting(run) else []


class Rotation(Operation):
    writes_files = exports = True
    results = (ROTATION,)
    selections = {
        "rotating": _rotating,
        "unfinished": lambda run: run.any if _waiting(run) else [],
        "rotated": _rotated,
    }
    questions = {"phase": lambda run: str(run.of_cluster(ROTATION).get("phase") or "none")}

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return scopes.AUTHORITY_SECRETS

    def summary(self, run: Registered) -> list[str]:
        rotation = run.result(ROTATION)
        return [*rotation["notes"], *([] if rotation["phase"] else [RUN_STATUS])]

    def check_mode_notes(self, run: Registered) -> list[str]:
        return list(run.result(ROTATION)["notes"])

    def unfinished(self, run: Registered) -> list[str]:
        waiting = run.result(ROTATION)["waiting"]
        return ["The rotation is not finished. Next: run the playbook again."] if waiting else []

    def facts(self, run: Registered) -> dict[str, Any]:
        rotation = run.result(ROTATION)
        return {"rotation_id": rotation["rotation_id"], "rotation_phase": rotation["phase"]}


OPERATION = Rotation()
