from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ...module_utils._core import ips, layout
from ...module_utils._core.components import needs
from ...module_utils._core.errors import KeelError, refuse_all
from ...module_utils._core.inputs import foreign, scopes
from ...module_utils._core.model import roles, settings
from ...module_utils._core.model.settings import ClusterSettings
from ...module_utils._core.model.state import Peer
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import dropped_settings, openings, planning, preflight, restoring, topology, way_back
from ...module_utils._core.rules.openings import Needs
from ...module_utils._core.rules.planning import Draft, Plan
from .. import (
    _backing_up,
    _controller_checks,
    _founding,
    _selection,
    _service_ranges,
    _snapshot_moves,
    _tags,
)
from .._cluster_config import ClusterConfigured, addon_lines
from .._joining import Configured
from .._operation import Operation
from .._run import Run
from . import restore
from .prepare import Prepared

_LISTED = 10


def _has_work(run: Run, host: InventoryHost) -> bool:
    """The survey has compared the node with its own settings, which saves two calls if the plan gives it the same."""
    if not (host.is_up_to_date and run.plan.whole and _selection.is_current(run, host)):
        return True
    if planning.has_kubelet_of_the_past(host, run.plan):
        return True
    planned, compared = planning.node_settings(host, run.plan), planning.own_settings(host)
    # keel_charts adds Helm's version, which only decides a binary.
    binaries = {each.path for each in needs.binaries(host.roles, run.plan.versions, planned)}
    is_same = {**planned, "helm_version": None} == {**compared, "helm_version": None}
    return not (is_same and binaries <= set(host.survey.installed.programs))


def _is_pending(run: Run, host: InventoryHost) -> bool:
    return planning.needs_directions(host, run.plan) or run.result(Configured, host.name).pending


def _pending(run: Run) -> list[InventoryHost]:
    found = [host for host in _selection.joined(run) if _is_pending(run, host)]
    # etcd drops a write that meets a handover of leadership. With the leader last, a round of restarts has only one.
    found.sort(key=lambda host: run.result(Configured, host.name).restarts_leader)
    return sorted(found, key=_selection.turn_order)


def _joining(run: Run) -> list[InventoryHost]:
    return [
        host
        for host in run.reachable
        if not _selection.is_current(run, host) or (not roles.is_server(host.roles) and _is_pending(run, host))
    ]


def _is_untried(run: Run, host: InventoryHost) -> bool:
    """The survey has tried the node, which stands if it found nothing and nothing has changed since."""
    is_touched = run.result(Prepared, host.name).changed or run.result(Configured, host.name) != Configured()
    is_settled = _selection.is_current(run, host) and not planning.needs_directions(host, run.plan)
    return is_touched or run.result(ClusterConfigured).changed or bool(host.membership.findings) or not is_settled


def _founded_by(founder: InventoryHost, plan: Plan, hosts: Sequence[InventoryHost]) -> Plan:
    ip, servers = planning.node_ip(founder, plan), sorted(topology.servers(hosts), key=lambda host: host.node_name)
    return replace(
        plan,
        founder=founder.name,
        coordinator=founder.name,
        founder_label=Peer(founder.node_name, ip, founder.roles).label,
        claims=tuple(host.name for host in servers if not host.silence),
        join_urls=(layout.url(ip, layout.JOIN_PORT),),
    )


def _firewall_rules(hosts: Sequence[InventoryHost], plan: Plan, shared: ClusterSettings) -> list[str]:
    """Covers the hosts whose firewall is on, and is not ours to change."""
    reachable = [host for host in hosts if not host.silence]
    closed = [host for host in reachable if host.survey.firewall and not host.given.get("open_firewall", True)]
    nodes = [planning.node(host, plan) for host in (reachable if closed else ())]
    known = (server for host in closed for server in host.membership.servers)
    servers = {ip for node in (*nodes, *known) if node.is_server for ip in node.ips}

    @functools.cache
    def advice(kind: str, node_roles: tuple[str, ...]) -> str:
        commands = openings.for_operator(kind, Needs(node_roles, shared, servers, [node.ip for node in nodes]))
        return f"keel_open_firewall is false, so {kind} is left as it is. The cluster needs: {'; '.join(commands)}"

    return preflight.by_host(closed, lambda host: [advice(host.survey.firewall, host.roles)])


def _dropped(draft: Draft, plan: Plan, server: InventoryHost | None) -> list[str]:
    """Only a server saves the cluster-wide settings, and only for an inventory that describes the whole cluster."""
    counted = dropped_settings.OF_SITE
    found = dropped_settings.of_nodes(draft.reachable_in_run, counted)
    if server is not None and plan.whole and topology.servers(draft.reachable_in_run):
        found += dropped_settings.of_cluster(server, [*draft.hosts, *draft.unsurveyed], counted)
    return found


def _returning(draft: Draft, server: InventoryHost | None) -> tuple[str, ...]:
    """The server's list may be a few seconds old, so `join` asks the cluster before it moves anything aside."""
    listed = {each.name for each in server.membership.servers} if server else set()
    former = (host for host in draft.reachable_in_run if host.membership.node.is_server and host is not server)
    return tuple(host.name for host in former if listed and host.membership.node.name not in listed)


def _has_settled_version(hosts: Sequence[InventoryHost], plan: Plan) -> bool:
    servers = [each for each in (host.membership for host in hosts) if each.node.is_server and each.epoch == plan.epoch]
    return bool(servers) and all(each.running.kubernetes == plan.versions.kubernetes for each in servers)


def _place(host: InventoryHost, plan: Plan) -> str:
    """A host that joins a cluster outside the inventory may choose for itself."""
    is_known = plan.families or len({ips.family(each.ip) for each in host.survey.addresses}) == 1
    return f" at {' and '.join(planning.node(host, plan).ips)}" if is_known else ""


class Site(Operation):
    installs = applies_manifests = writes_files = needs_every_host = exports = True
    checks_nodes = compares_nodes = takes_damaged_hosts = True
    results = (Prepared, Configured, ClusterConfigured)
    selections = {
        "claimed": _founding.claimed,
        "unprepared": lambda run: [host for host in run.reachable if _has_work(run, host)],
        "uncompared": lambda run: [host for host in _selection.joined(run) if _has_work(run, host)],
        "pending": _pending,
        "copying": _backing_up.copying,
        "joining": _joining,
        "untried": lambda run: [host for host in run.reachable if _is_untried(run, host)],
    }

    def as_seen(self, host: InventoryHost) -> InventoryHost:
        """The inventory's containerd and runc come with the kubelet, which an upgrade under way has yet to move."""
        state = host.membership
        if state.upgrade.is_under_way and state.node.runs_pods and not state.damage:
            host = replace(
                host, given={name: each for name, each in host.given.items() if name not in settings.RUNTIME}
            )
        return super().as_seen(host)

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        return ("token", *scopes.AUTHORITY_SECRETS) if plan.action == topology.FOUND else ()

    def token_variable(self, plan: Plan) -> str:
        return "token" if plan.action == topology.FOUND and not plan.cluster_id else ""

    def plan(self, draft: Draft) -> Plan:
        if not any(host.survey.restore == restoring.STARTED for host in draft.hosts):
            return self._plan(draft)
        try:
            return self._plan(replace(draft, plan=replace(draft.plan, is_restoring=True)))
        except KeelError as error:
            unfinished = "The restored data is in place, and the other hosts have not joined it. Then run site."
            raise KeelError(f"{error.explanation}\n{unfinished}").about(error.hosts) from None

    def _plan(self, draft: Draft) -> Plan:
        hosts = draft.hosts
        draft.require_reachable_host()
        restoring.check_none_unfinished(hosts)
        with draft.adding_problems():
            decision = topology.decide(hosts)
        # keel_token may be the snapshot's, which the restore has not brought back.
        problems = [*draft.problems, *planning.token_problems(None if draft.plan.is_restoring else decision.host)]
        if decision.action == topology.FOUND and not any(host.joined for host in hosts):
            problems += preflight.by_host(hosts, lambda host: foreign.founding_problems(host.foreign))
        plan = planning.with_addresses(hosts, draft.plan, decision.action)
        shared = settings.overlay(ClusterSettings(), plan.shared)
        node = decision.host or next((host for host in hosts if host.membership.cluster_name), None)
        if node is not None and node.joined:
            cluster = node.membership
            plan = planning.coordinated_by(node, plan) if decision.host else replace(plan, versions=cluster.versions)
            shared = settings.overlay(cluster.settings, plan.shared)
            problems += settings.disagreements(cluster.cluster_name, cluster.settings, plan.shared)
            problems += preflight.moves(
                [host for host in hosts if host.membership.epoch == cluster.epoch], cluster.servers
            )
            plan = replace(plan, upgrade=cluster.upgrade)
            problems += preflight.versions(cluster.versions, way_back.without_target(plan.upgrade, plan.shared), hosts)
            if plan.upgrade.is_under_way and plan.upgrade.is_minor:
                problems += preflight.by_host(draft.reachable_in_run, way_back.own_emulation)
        dropped, name = _dropped(draft, plan, decision.host), node.membership.cluster_name if node else ""
        if plan.given.get("confirm") != name:
            problems += dropped_settings.problems(
                dropped,
                "To keep them, give them again, best in the inventory. To remove one, set it empty or to its default. "
                f"To remove them all, set keel_confirm={name}.",
            )
        refuse_all(
            problems + planning.host_problems(hosts, plan, shared) + _service_ranges.problems(hosts, plan, shared)
        )
        if decision.action == topology.FOUND and decision.host is not None:
            plan = _founded_by(decision.host, plan, hosts)
        growing = any(not host.joined and not host.silence and roles.ETCD in host.roles for host in hosts)
        return replace(
            plan,
            server_has_moved=any(host.has_moved for host in topology.servers(draft.reachable_in_run)),
            server_in_run=any(host.joined for host in topology.servers(draft.reachable_in_run)),
            has_settled_version=_has_settled_version(hosts, plan),
            returning=_returning(draft, decision.host),
            warnings=(
                *dropped_settings.warnings(dropped),
                *(preflight.etcd_warning(hosts) if growing and plan.whole else ()),
                *_firewall_rules(hosts, plan, shared),
            ),
        )

    def with_files(self, run: Run, plan: Plan, loader: Any) -> Plan:
        """Tags that skip the charts leave the add-ons' settings as they are. A new cluster then has none."""
        if _tags.CHARTS not in (run.option("_site_skips") or ()):
            return plan
        none: dict[str, Any] = {name: [] for name in settings.OF_ADDONS if plan.founder}
        return replace(plan, shared={**plan.shared, **none}, keeps_addons=True)

    def serial_problems(self, hosts: Sequence[InventoryHost]) -> list[str]:
        if any(host.joined or host.silence for host in hosts) or topology.outside_urls(hosts):
            return []
        return ["There is no cluster yet, and serial splits the hosts that found it. Run without serial."]

    def check_secrets(self, secret: Callable[[str], str], hosts: Sequence[InventoryHost], plan: Plan) -> None:
        if plan.action == topology.FOUND:
            _controller_checks.check_authorities({name: secret(name) for name in self.secrets(plan)}, hosts, plan)

    def unfinished(self, run: Run) -> list[str]:
        return [*_snapshot_moves.failures(run), *_backing_up.failures(run)]

    def summary(self, run: Run) -> list[str]:
        plan, done = run.plan, run.playing
        new = [host for host in done if not host.joined or host.name in plan.returning]
        needs_network = new and plan.shared.get("cni") == "none"
        return [
            *restore.notes(run),
            f"The cluster {_founding.cluster_name(run)} runs Kubernetes {plan.versions.kubernetes}; "
            f"{len(done)} host(s) are up to date.",
            *(f"{host.name} joined as {host.node_name}{_place(host, plan)}." for host in new[:_LISTED]),
            *([f"{len(new) - _LISTED} more host(s) joined."] if new[_LISTED:] else []),
            *addon_lines(run),
            *_snapshot_moves.whereabouts(run),
            *_backing_up.whereabouts(run),
            *(
                ["Next: install a pod network, unless keel_manifests or keel_charts holds one."]
                if needs_network
                else []
            ),
        ]


OPERATION = Site()
