"""After a revocation, the playbooks revoke and remove_node have every server enforce it before they end."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from . import _selection
from ._call import Options, call, the_cluster
from ._run import Run


@dataclass(frozen=True)
class Enforced:
    node_name: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verified:
    down: tuple[str, ...] = ()


def enforcing(run: Run) -> list[InventoryHost]:
    leaving = run.plan.given.get("nodes", ()) if run.planned.operation == "remove_node" else ()
    servers = [host for host in _selection.joined(run) if roles.is_server(host.membership.node.roles)]
    return [host for host in servers if not host.is_named(leaving)]


def _results(run: Run) -> list[Enforced]:
    return [run.result(Enforced, host.name) for host in enforcing(run)]


@call(Enforced)
def enforce(_run: Run) -> Options:
    return {"state": "enforced"}


@call(Verified, about=the_cluster)
def verify_revocations(run: Run) -> Options:
    return {"state": "verified", "servers": [each.node_name for each in _results(run)]}


def lines(run: Run) -> list[str]:
    down = run.result(Verified).down
    return [
        *(note for each in _results(run) for note in each.notes[:1]),
        *([f"The API server is down on {', '.join(down)}. It enforces this before it serves again."] if down else []),
    ]
