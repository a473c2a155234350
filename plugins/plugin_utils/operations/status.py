from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core import formats
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.model import roles
from ...module_utils._core.model.survey import Absentee, InventoryHost
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _status_file
from .._call import Options, call, the_cluster
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class ClusterHealth:
    healthy: bool = False
    table: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    next_step: str = ""
    document: dict[str, Any] = field(default_factory=dict)
    # The module has failed with this message.
    msg: str = ""


def _memberships(run: Run) -> list[dict[str, Any]]:
    memberships = (host.membership for host in run.reachable if host.joined)
    told = ("node", "generation", "findings", "copied", "proved")
    return [{name: formats.plain(getattr(each, name)) for name in told} for each in memberships]


def absentees(hosts: Sequence[InventoryHost]) -> list[dict[str, Any]]:
    found = []
    for host in (each for each in hosts if not each.joined):
        # An inventory's name is often the hostname with its domain.
        short = host.name.lower().partition(".")[0]
        names = (host.node_name, host.name.lower(), *host.aliases, *host.stated_ips, short)
        found.append(formats.plain(Absentee(tuple(filter(None, names)), host.roles, host.silence)))
    return found


def _unasked(run: Run) -> list[str]:
    """Returns the hosts outside --limit, by each name that may be their node's."""
    names = set(roles.cluster_hosts(run.variables["groups"], run.plan.given)) - {host.name for host in run.all}
    return sorted({each for name in map(str.lower, names) for each in (name, name.partition(".")[0])})


def _write_file(run: Run) -> None:
    status = run.result(ClusterHealth)
    _status_file.write(run, run.all, status.document or _status_file.unobserved(run.all, status.msg))


def _whereabouts(run: Run) -> list[str]:
    said = "A dry run does not write {}." if run.check_mode else "The status as JSON is in {}."
    return [said.format(run.plan.given["status_dest"])] if "status_dest" in run.plan.given else []


@call(ClusterHealth, about=the_cluster, check=_write_file)
def look_at_cluster(run: Run) -> Options:
    return {"surveyed": _memberships(run), "absent": absentees(run.all), "unasked": _unasked(run)}


class Status(Operation):
    read_only = checks_nodes = takes_damaged_hosts = True
    results = (ClusterHealth,)

    def begin(self, run: Run, host: InventoryHost) -> None:
        _status_file.write(run, [host], _status_file.unfinished())

    def refused(self, run: Run, hosts: Sequence[InventoryHost], error: KeelError) -> None:
        _status_file.write(run, hosts, _status_file.unobserved(hosts, error.explanation))

    def plan(self, draft: Draft) -> Plan:
        """A wrong keel_token does not keep anyone from looking."""
        server = draft.newest_server()
        refuse_all(draft.problems)
        return draft.for_cluster_of(server)

    def summary(self, run: Run) -> list[str]:
        status = run.result(ClusterHealth)
        verdict = [*(f"PROBLEM: {each}" for each in status.problems), f"Next: {status.next_step}"]
        notices = [f"WARNING: {each}" for each in status.notices]
        well = "The cluster serves, and needs attention." if notices else "The cluster is healthy."
        return [*status.table, *_whereabouts(run), *notices, *([well] if status.healthy else verdict)]

    def facts(self, run: Run) -> dict[str, Any]:
        status = run.result(ClusterHealth)
        found = {"problems": list(status.problems), "notices": list(status.notices)}
        return {"healthy": status.healthy, **found, "status": status.document, "failed": not status.healthy}


OPERATION = Status()
