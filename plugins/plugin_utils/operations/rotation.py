"""Replace CAs and keys: the playbooks rotate_ca and rotate_encryption_key, and the rounds of the other two."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...module_utils._core.inputs import scopes
from ...module_utils._core.model.record import PARTS
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules.planning import Plan
from .. import _inventory, _selection, _way_back
from .._call import Options, call, the_cluster
from .._exports import Access
from .._joining import Rehearsal
from .._operation import RUN_STATUS, Operation
from .._run import Run


@dataclass(frozen=True)
class Rotated:
    changed: bool = False
    phase: str = ""
    rotation_id: str = ""
    waiting: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@call(Rotated, Access, Rehearsal, _way_back.WaysBack, about=the_cluster)
def rotate(run: Run) -> Options:
    given = run.plan.given
    parts = PARTS if run.planned.operation == "rotate_all" else run.option("cluster_rotation_parts")
    return {
        **{name: given.get(f"rotation_{name}") for name in ("id", "until", "rollback", "skip")},
        **_inventory.secrets(run, "new_token", *scopes.AUTHORITY_SECRETS),
        "start": run.flag("cluster_rotation_start"),
        "parts": given.get("rotation_parts") if parts is None else parts,
    }


def phase(run: Run) -> str:
    return run.result(Rotated).phase or "none"


def _waiting(run: Run) -> tuple[str, ...]:
    return run.result(Rotated).waiting


def _rotating(run: Run) -> list[InventoryHost]:
    nodes = {host.node_name: host for host in _selection.joined(run)}
    return [nodes[name] for name in _waiting(run) if name in nodes]


def _rotated(run: Run) -> list[InventoryHost]:
    return _selection.joined(run) if run.result(Rotated).changed and not _waiting(run) else []


class Rotation(Operation):
    writes_files = exports = True
    results = (Rotated,)
    selections = {
        "rotating": _rotating,
        "unfinished": lambda run: run.any if _waiting(run) else [],
        "rotated": _rotated,
    }
    questions = (phase,)

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return scopes.AUTHORITY_SECRETS

    def summary(self, run: Run) -> list[str]:
        rotation = run.result(Rotated)
        return [*rotation.notes, *_way_back.lines(run), *([] if rotation.phase else [RUN_STATUS])]

    def check_mode_notes(self, run: Run) -> list[str]:
        return list(run.result(Rotated).notes)

    def unfinished(self, run: Run) -> list[str]:
        waiting = run.result(Rotated).waiting
        return ["The rotation is not finished. Next: run the playbook again."] if waiting else []

    def facts(self, run: Run) -> dict[str, Any]:
        rotation = run.result(Rotated)
        return {"rotation_id": rotation.rotation_id, "rotation_phase": rotation.phase}


OPERATION = Rotation()
