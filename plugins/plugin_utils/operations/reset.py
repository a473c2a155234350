"""Make hosts blank again. They may belong to different clusters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.inputs import scopes
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import preflight
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .. import _charts, _snapshot_moves
from .._call import Options, call
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class Blanked:
    kept_in_containerd: tuple[str, ...] = ()
    kept_volumes: tuple[str, ...] = ()


def _confirmation(host: InventoryHost, plan: Plan) -> str:
    """A host's own keel_confirm overrides the run's."""
    return str(host.given.get("confirm", plan.given.get("confirm", "")))


def _name_of(host: InventoryHost, hosts: Sequence[InventoryHost]) -> str:
    """A host that no longer knows its cluster's name still has the id, which stands in if no other host knows it."""
    cluster_id = host.membership.cluster_id
    known = (each.membership.cluster_name for each in (host, *hosts) if each.membership.cluster_id == cluster_id)
    return next(filter(None, known), cluster_id)


def _confirmation_for_module(run: Run) -> str:
    """The plan has checked the name for a host that cannot."""
    host = run.host
    return host.membership.cluster_id if host.is_stranded else _confirmation(host, run.plan)


@call()
def leave(run: Run) -> Options:
    return {"confirm": _confirmation_for_module(run), "state": "leaving"}


@call(Blanked)
def reset(run: Run) -> Options:
    return {"confirm": _confirmation_for_module(run), "uninstall": run.plan.given.get("uninstall")}


def _volumes(run: Run, hosts: Sequence[InventoryHost]) -> Iterator[str]:
    """Only the variables tell of another directory than the default one."""
    holders: dict[str, list[InventoryHost]] = {}
    for host in hosts:
        stated = _charts.volume_paths(run, host) if host.membership.node.runs_pods else []
        for path in dict.fromkeys((*run.result(Blanked, host.name).kept_volumes, *stated)):
            holders.setdefault(path, []).append(host)
    return (f"Volumes' data stays in {path} on {names(each)}." for path, each in holders.items())


def what_stays(run: Run, hosts: Sequence[InventoryHost]) -> list[str]:
    """A failed move loses nothing, and the host is blank, so there is nothing to run again."""
    kept = {host.name: run.result(Blanked, host.name).kept_in_containerd for host in hosts}
    return [
        *_snapshot_moves.whereabouts(run),
        *_snapshot_moves.failures(run),
        *(f"{name} keeps in containerd: {'; '.join(things)}." for name, things in kept.items() if things),
        *_volumes(run, hosts),
    ]


class Reset(Operation):
    needs_every_host = takes_damaged_hosts = True
    has_cluster = False
    results = (Blanked,)
    selections = {"parting": _snapshot_moves.parting, "snapshot_keeper": _snapshot_moves.keeper}

    def variables(self, hosts: Sequence[InventoryHost]) -> scopes.Agreed:
        values, conflicts = super().variables(hosts)
        # Each host may confirm its own cluster.
        return values, {name: conflict for name, conflict in conflicts.items() if name != "confirm"}

    def plan(self, draft: Draft) -> Plan:
        def check(host: InventoryHost) -> Iterator[str]:
            name = _name_of(host, draft.hosts)
            if host.joined and _confirmation(host, draft.plan) != name:
                yield (
                    f"reset deletes its data, its automatic snapshots and its place in the cluster {name}. "
                    f"To go ahead, set keel_confirm={name}."
                )

        draft.require_reachable_host()
        refuse_all([*draft.problems, *preflight.by_host(draft.reachable_in_run, check)])
        return draft.plan

    def summary(self, run: Run) -> list[str]:
        done, kept = names(run.playing), what_stays(run, run.playing)
        if run.plan.given.get("uninstall"):
            return [f"Uninstalled from {done}. The distribution's packages and the audit log stay.", *kept]
        return [f"Blank again: {done}. Next: run site to build a new cluster.", *kept]


OPERATION = Reset()
