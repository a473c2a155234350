"""Which hosts hand their snapshots to a server, which server takes them, and where each snapshot is afterwards."""

from __future__ import annotations

from collections.abc import Iterator

from ..module_utils._core import layout
from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ._registered import EXCLUDED, Registered, host_in

_LISTED, _OFFERED, _RECEIVED = "_node_snapshots", "_node_snapshots_offered", "_node_snapshots_received"


def _is_site(run: Registered) -> bool:
    return run.planned.get("operation") not in ("reset", "remove_node")


def _gives_up(run: Registered, host: InventoryHost) -> bool:
    """It is no server once this run has ended."""
    if _is_site(run):
        return not roles.is_server(host.roles)
    return host.in_run if run.planned["operation"] == "reset" else host.is_named(run.plan.given.get("nodes", ()))


def parting(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if host.survey.has_snapshots and _gives_up(run, host)]


def _keeper_for(run: Registered, giver: InventoryHost) -> str:
    """Empty if there is none. An etcd host comes first, since `restore` looks for the latest snapshot on those."""

    def is_server(host: InventoryHost) -> bool:
        if _is_site(run):
            return host.in_run or host.membership.node.is_server
        return host.membership.node.is_server and host.membership.cluster_id == giver.membership.cluster_id

    outside = filter(None, map(host_in, run.result(EXCLUDED).get("results", ())))
    staying = (host for host in (*run.all, *outside) if not host.silence and not _gives_up(run, host))
    able = [host for host in staying if is_server(host)]
    able.sort(key=lambda host: (not host.membership.serving, roles.ETCD not in host.roles, host.name))
    return able[0].name if able else ""


def keeper(run: Registered) -> str:
    return _keeper_for(run, run.require_host())


def _outcomes(run: Registered) -> Iterator[tuple[str, bool]]:
    """A line for each snapshot, and whether it is of a move that has failed."""
    for host in parting(run):
        server = _keeper_for(run, host)
        results = {each["node_snapshot"]: each for each in run.of(host.name, _OFFERED).get("results", ())}
        results.update({each["node_offer"]["name"]: each for each in run.of(host.name, _RECEIVED).get("results", ())})
        for name in run.of(host.name, _LISTED).get("snapshots", ()):
            what = f"{'The snapshot' if name.endswith('.db') else 'The token file'} {layout.SNAPSHOTS}/{name}"
            result, stays = results.get(name, {}), f"{what} stays on {host.name}"
            if result.get("sha256"):
                yield f"{what} has moved from {host.name} to {server}.", False
            elif result.get("is_shared"):
                yield f"{stays}, in a directory that {server} shares.", False
            elif server:
                yield f"{stays}, since its move to {server} failed. {result.get('msg', 'See above.')}", True
            else:
                yield f"{stays}: no server that answers is left to take it.", False


def whereabouts(run: Registered) -> list[str]:
    return [line for line, has_failed in _outcomes(run) if not has_failed]


def failures(run: Registered) -> list[str]:
    return [line for line, has_failed in _outcomes(run) if has_failed]
