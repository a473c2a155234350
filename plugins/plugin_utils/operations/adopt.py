from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._core import ips, layout
from ...module_utils._core.adoption import adopting, report, section
from ...module_utils._core.components.services import kube_proxy
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.inputs.parsers import ADOPTION_PHASES
from ...module_utils._core.model import roles
from ...module_utils._core.model.record import ETCD
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import planning, preflight
from ...module_utils._core.rules.planning import Draft, Plan
from .. import _inventory, _joining, _node_options
from .._call import Options, call
from .._operation import RUN_STATUS, Operation
from .._run import Run
from .._run_state import Surveyed

# A plan with neither action has nothing to do.
_FORWARD, _BACK = "adopt", "roll_back"


@dataclass(frozen=True)
class EarlierCopies:
    expiring: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()


def _last_phase(plan: Plan) -> str:
    return str(plan.given.get("adopt_until", ADOPTION_PHASES[-1]))


def _hosts(phase: str, chosen: Callable[[InventoryHost, Run], bool], run: Run) -> list[InventoryHost]:
    """Hosts halfway through their turn come first, since they hold up the others'."""
    plan, is_back = run.plan, phase == _BACK
    is_due = is_back or ADOPTION_PHASES.index(phase) <= ADOPTION_PHASES.index(_last_phase(plan))
    is_past = phase != "finish" and adopting.phase(run.all) in adopting.PAST_KUBEADM
    if run.check_mode or plan.action != (_BACK if is_back else _FORWARD) or not is_due or is_past:
        return []
    return sorted(
        (host for host in run.reachable if chosen(host, run)), key=lambda host: not host.survey.kubeadm.is_between
    )


def _is_coordinator(host: InventoryHost, run: Run) -> bool:
    return host.name == run.plan.coordinator


def _is_touched(host: InventoryHost, _run: Run) -> bool:
    return host.survey.kubeadm.is_under_way


def _is_left(host: InventoryHost, _run: Run) -> bool:
    return not host.membership.complete


_KINDS: dict[str, tuple[str, Callable[[InventoryHost, Run], bool]]] = {
    "adoption_unprepared": ("record", _is_left),
    "adoption_expired": ("record", lambda host, _run: bool(host.survey.kubeadm.expired) and not host.joined),
    "adoption_recorder": ("record", _is_coordinator),
    "adoption_servers": ("servers", lambda host, run: roles.is_server(host.roles) and _is_left(host, run)),
    "adoption_fencer": ("nodes", _is_coordinator),
    "adoption_nodes": ("nodes", _is_left),
    "adoption_finisher": ("finish", _is_coordinator),
    "adoption_finishing": ("finish", lambda _host, _run: True),
    "adoption_touched": (_BACK, _is_touched),
    "adoption_forgetting": (_BACK, lambda host, run: _is_touched(host, run) and not _is_coordinator(host, run)),
    "adoption_eraser": (_BACK, lambda host, run: _is_touched(host, run) and _is_coordinator(host, run)),
}


def _etcd_key_holder(run: Run) -> list[InventoryHost]:
    """Returns no host if the record's writer has etcd's CA key, or needs it no more."""
    holder = None if run.host.joined or adopting.key_holder([run.host], ETCD) else adopting.key_holder(run.all, ETCD)
    return [holder] if holder else []


def _step(run: Run, state: str) -> dict[str, Any]:
    return {"state": state, **_node_options.given(run.host, "health_timeout")}


@call(EarlierCopies)
def adoption_step(run: Run) -> Options:
    return _step(run, run.option("node_adoption"))


@call()
def fetch_etcd_key(run: Run) -> Options:
    return {"state": "etcd_key"} if _etcd_key_holder(run) else None


@call()
def adoption_record(run: Run) -> Options:
    servers = [planning.node(host, run.plan) for host in run.all if roles.is_server(host.roles)]
    return {
        **_step(run, "recorded"),
        **_node_options.node(run),
        **_inventory.secrets(run, "token"),
        "cluster": {"shared": adopting.shared(run.all), "servers": servers},
        "etcd_ca": _node_options.fetched(run).get("etcd_ca"),
    }


@call()
def adoption_turn(run: Run) -> Options:
    node = {**_joining.towards_cluster(run), **_node_options.node(run), **_node_options.s3_keys(run, run.host)}
    return {**node, "state": run.option("node_adoption"), "token": _node_options.token(run)}


def _rollback_plan(draft: Draft, plan: Plan) -> Plan:
    hosts = draft.hosts
    if any(host.joined for host in hosts) and adopting.phase(hosts) != section.BEGUN:
        raise KeelError.unchanged(
            "The adoption has reached finish, or there was none, so there is no way back to kubeadm.",
            "Run adopt without keel_adopt_rollback. To go back to earlier data, run restore.",
        )
    absent = [host for host in hosts if host.silence or not host.in_run]
    refuse_all(
        [*draft.problems, *preflight.by_host(absent, lambda _host: ["A rollback needs every host. Bring it in."])]
    )
    return replace(plan, action=_BACK if any(host.survey.kubeadm.is_under_way for host in hosts) else "")


def _address_problems(hosts: Sequence[InventoryHost], plan: Plan) -> list[str]:
    def check(host: InventoryHost) -> list[str]:
        try:
            planning.node(host, plan)
        except KeelError as error:
            return [str(error)]
        return []

    return preflight.by_host(hosts, check)


def _earlier_copies(run: Run) -> list[str]:
    titles = {
        "expiring": (
            f"These hold Secrets as kubeadm stored them, or its keys for them. They are deleted in "
            f"{section.SNAPSHOT_DAYS} days, and scheduled snapshots as newer ones replace them:"
        ),
        "kept": "These may hold such Secrets too. They are yours, and stay until you delete them:",
    }
    lines = []
    for kind, title in titles.items():
        paths = [
            f"  {host.name}: {path}" for host in run.all for path in getattr(run.result(EarlierCopies, host.name), kind)
        ]
        lines += [title, *paths] if paths else []
    return lines


class Adopt(Operation):
    installs = inspects_kubeadm = applies_manifests = writes_files = exports = True
    results = (Surveyed,)
    selections = {
        **{kind: functools.partial(_hosts, *rule) for kind, rule in _KINDS.items()},
        "etcd_key_holder": _etcd_key_holder,
    }

    def as_seen(self, host: InventoryHost) -> InventoryHost:
        """A node keeps its name, its addresses and its container runtime."""
        found = host.survey.kubeadm
        own = {"node_name": found.node_name, "node_ip": ",".join(found.ips), **found.runtime}
        return super().as_seen(
            replace(host, given={**{name: each for name, each in own.items() if each}, **host.given})
        )

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return ("token",)

    def token_variable(self, plan: Plan) -> str:
        return "token" if plan.action == _FORWARD and not plan.cluster_id and _last_phase(plan) != "inspect" else ""

    def plan(self, draft: Draft) -> Plan:
        hosts, server = draft.hosts, draft.newest_server()
        coordinator, said = adopting.coordinator(hosts), adopting.said(hosts)
        name = draft.plan.shared.get("cluster_name") or said.get("cluster_name", "")
        plan = planning.coordinated_by(server, draft.plan) if server else replace(draft.plan, cluster_name=name)
        plan = replace(plan, coordinator=coordinator.name if coordinator else "")
        if server is None and adopting.versions(hosts).kubernetes:
            plan = replace(plan, versions=adopting.versions(hosts))
        if plan.given.get("adopt_rollback"):
            return _rollback_plan(draft, plan)
        if server is not None and not adopting.phase(hosts):
            foreign = [host for host in hosts if host.survey.kubeadm.is_present and not host.joined]
            problem = (
                f"It runs kubeadm, and {server.name} is in a cluster of kubekeel's. Take one out of the inventory."
            )
            refuse_all([*draft.problems, *preflight.by_host(foreign, lambda _host: [problem])])
            return plan
        refuse_all([*draft.problems, *planning.token_problems(server), *adopting.problems(hosts, plan.shared)])
        ranges = server.membership.settings.service_cidr if server else said["service_cidr"]
        plan = replace(
            plan,
            action=_FORWARD,
            shared={**plan.shared, "cluster_name": plan.cluster_name},
            families=tuple(map(ips.family, ranges)),
            uses_ipvs=any(kube_proxy.uses_ipvs(host.survey.kubeadm.variables) for host in hosts),
        )
        refuse_all(_address_problems(hosts, plan))
        servers = [planning.node(host, plan) for host in hosts if roles.is_server(host.roles)]
        return replace(plan, join_urls=tuple(layout.url(each.ip, layout.JOIN_PORT) for each in servers))

    def unconfirmed(self, plan: Plan) -> list[str]:
        only_reads = not plan.action or (plan.action == _FORWARD and _last_phase(plan) == "inspect")
        if only_reads or plan.given.get("confirm") == plan.cluster_name:
            return []
        return [f"adopt restarts every component of the cluster. To go ahead, set keel_confirm={plan.cluster_name}."]

    def announcement(self, hosts: Sequence[InventoryHost], plan: Plan) -> list[str]:
        is_inspected = plan.action == _FORWARD and all(host.survey.kubeadm.roles for host in hosts)
        return report.lines(hosts, plan.cluster_name, time.time()) if is_inspected else []

    def summary(self, run: Run) -> list[str]:
        plan, name = run.plan, run.plan.cluster_name
        if plan.given.get("adopt_rollback"):
            kept = f"Packages, binaries and the snapshots in {layout.SNAPSHOTS} stay on the hosts."
            return [f"kubeadm runs {name} again. {kept}" if plan.action else "There is no adoption to roll back."]
        if not plan.action:
            return [f"{name} is a cluster of kubekeel's already.", RUN_STATUS]
        if _last_phase(plan) != "finish":
            return [
                f"The adoption of {name} holds after phase {_last_phase(plan)}.",
                "Next: run adopt again to go on, or with keel_adopt_rollback=true to go back.",
            ]
        return [
            *_earlier_copies(run),
            f"{name} is adopted. Next: run rotate_ca, which ends every credential that kubeadm has made.",
        ]

    def check_mode_notes(self, run: Run) -> list[str]:
        doing = {_FORWARD: "It would adopt {}, as the report above says.", _BACK: "It would give {} back to kubeadm."}
        name = run.plan.cluster_name
        return (
            [f"{doing[run.plan.action].format(name)} That needs keel_confirm={name}."]
            if run.plan.action
            else self.summary(run)
        )


OPERATION = Adopt()
