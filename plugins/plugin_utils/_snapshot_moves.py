"""Moves the snapshots of departing servers to one that stays."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..module_utils._core import layout
from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ._call import Options, call
from ._run import Run


@dataclass(frozen=True)
class Held:
    snapshots: tuple[str, ...] = ()


@dataclass(frozen=True)
class Offered:
    offer: dict[str, Any] = field(default_factory=dict)
    msg: str = ""


@dataclass(frozen=True)
class Received:
    sha256: str = ""
    is_shared: bool = False
    msg: str = ""


def _is_site(run: Run) -> bool:
    return run.planned.operation not in ("reset", "remove_node")


def _gives_up(run: Run, host: InventoryHost) -> bool:
    """Tells if the host is no server after this run."""
    if _is_site(run):
        return not roles.is_server(host.roles)
    return host.in_run if run.planned.operation == "reset" else host.is_named(run.plan.given.get("nodes", ()))


def parting(run: Run) -> list[InventoryHost]:
    return [host for host in run.reachable if host.survey.has_snapshots and _gives_up(run, host)]


def _keeper_for(run: Run, giver: InventoryHost) -> list[InventoryHost]:
    """Returns at most one host. An etcd host comes first, since `restore` looks for the latest snapshot on those."""

    def is_server(host: InventoryHost) -> bool:
        if _is_site(run):
            return host.in_run or host.membership.node.is_server
        return host.membership.node.is_server and host.membership.cluster_id == giver.membership.cluster_id

    staying = (host for host in (*run.all, *run.planned.outside) if not host.silence and not _gives_up(run, host))
    able = [host for host in staying if is_server(host)]
    able.sort(key=lambda host: (not host.membership.serving, roles.ETCD not in host.roles, host.name))
    return able[:1]


def keeper(run: Run) -> list[InventoryHost]:
    return _keeper_for(run, run.host)


def snapshots_to_move(run: Run) -> list[str]:
    return list(run.result(Held, run.name).snapshots) if keeper(run) else []


def _this_snapshot(run: Run) -> str:
    return f"{run.name}/{run.option('node_snapshot')}"


@call(Held)
def list_held(run: Run) -> Options:
    return {"state": "listed" if keeper(run) else "staying"}


@call(Offered, about=_this_snapshot)
def offer(run: Run) -> Options:
    return {"state": "offered", "snapshot": run.option("node_snapshot")}


@call(Received, about=_this_snapshot)
def receive(run: Run) -> Options:
    offered = run.result(Offered, _this_snapshot(run)).offer
    return {"state": "received", "offer": offered} if offered else None


@call()
def release(run: Run) -> Options:
    options = receive(run)
    return options and {**options, "state": "released", "sha256": run.result(Received, _this_snapshot(run)).sha256}


def _outcomes(run: Run) -> Iterator[tuple[str, bool]]:
    """Yields a line for each snapshot, and whether its move failed."""
    for host in parting(run):
        server = "".join(each.name for each in _keeper_for(run, host))
        for name in run.result(Held, host.name).snapshots:
            what = f"{'The snapshot' if name.endswith('.db') else 'The token file'} {layout.SNAPSHOTS}/{name}"
            offered, received = run.result(Offered, f"{host.name}/{name}"), run.result(Received, f"{host.name}/{name}")
            stays = f"{what} stays on {host.name}"
            if received.sha256:
                yield f"{what} has moved from {host.name} to {server}.", False
            elif received.is_shared:
                yield f"{stays}, in a directory that {server} shares.", False
            elif server:
                yield f"{stays}, since its move to {server} failed. {received.msg or offered.msg or 'See above.'}", True
            else:
                yield f"{stays}: no server that answers is left to take it.", False


def whereabouts(run: Run) -> list[str]:
    return [line for line, has_failed in _outcomes(run) if not has_failed]


def failures(run: Run) -> list[str]:
    return [line for line, has_failed in _outcomes(run) if has_failed]
