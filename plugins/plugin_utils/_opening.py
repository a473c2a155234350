"""restore, verify_backup and recover have one host open a snapshot, with the programs of that snapshot's versions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..module_utils._core.backups import names
from ..module_utils._core.errors import KeelError
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import planning, restoring
from ..module_utils._core.rules.planning import Plan
from . import _inventory, _node_options, _secret_files, _token_files
from ._call import Options, call
from ._run import Run

SECRETS = ("token", "new_token")


@dataclass(frozen=True)
class Lacking:
    """The host has done nothing yet, because it lacks the programs of these versions."""

    needs: dict[str, str] = field(default_factory=dict)


def holders(hosts: Sequence[InventoryHost], plan: Plan) -> list[InventoryHost]:
    """A file on the controller goes before one of the same name on a server."""
    snapshot = plan.given["snapshot"]
    if restoring.is_file(snapshot) and _secret_files.path_of(snapshot).is_file():
        return []
    return restoring.holders(hosts, snapshot, restoring.owner_of(hosts, _cluster_name(plan)))


def for_reader(hosts: Sequence[InventoryHost], able: Sequence[InventoryHost], plan: Plan) -> Plan:
    """Makes one of the `able` hosts the plan's founder. `latest` means the newest that it can reach."""
    snapshot, owner = plan.given["snapshot"], restoring.owner_of(hosts, "")
    if snapshot == restoring.SURVIVOR:
        raise KeelError.unchanged("survivor is only for restore.", "Set keel_snapshot to a snapshot, or latest.")
    reader = restoring.reader_among(able, holders(able if snapshot == restoring.LATEST else hosts, plan), snapshot)
    return replace(plan, founder=reader.name, cluster_id=owner.cluster_id, line=owner.line)


def _cluster_name(plan: Plan) -> str:
    named = names.read(plan.given["snapshot"]).cluster
    return str(plan.cluster_name or plan.shared.get("cluster_name") or plan.given.get("confirm") or named)


def options(run: Run) -> dict[str, Any]:
    plan, name = run.plan, _cluster_name(run.plan)
    return {
        **_inventory.secrets(run, *SECRETS),
        **_node_options.s3_keys(run, run.host),
        "snapshot": plan.given["snapshot"],
        "settings": {**run.host.given, **plan.shared},
        "token_file": plan.given.get("token_dest")
        or _token_files.default(plan.given, name or _token_files.ANY_CLUSTER),
        "cluster_id": plan.cluster_id,
        "line": plan.line,
        "tell_needs": not (run.check_mode or run.result(Lacking, run.name).needs),
    }


def is_lacking(run: Run) -> bool:
    return bool(run.result(Lacking, run.name).needs)


@call()
def install_readers(run: Run) -> Options:
    needs, settings = run.result(Lacking, run.name).needs, planning.node_settings(run.host, run.plan)
    return {
        "roles": ["etcd"],
        "settings": {**settings, **needs},
        **_node_options.private(run, run.host),
        "survey": None if needs else run.host.survey,
    }
