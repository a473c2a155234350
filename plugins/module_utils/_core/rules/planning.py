"""Inventory, variables and survey become one validated plan."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import layout, values
from ..errors import KeelError, refuse_all
from ..inputs import scopes
from ..model import roles, settings
from ..model.settings import ClusterSettings, Versions
from ..model.state import Peer
from ..model.survey import InventoryHost
from . import addresses, preflight, restoring, topology, upgrading
from .topology import Decision, names

SITE, PREPARE, RESET, REMOVE, STATUS, OPERATE = "site", "prepare", "reset", "remove_node", "status", "operate"
JOIN_TOKEN, ROTATE_TOKEN, RESTORE, UPGRADE = "join_token", "rotate_token", "restore", "upgrade"


@dataclass(frozen=True)
class Plan:
    """Its size depends on the servers alone, since every host reads it."""

    action: str = ""
    # Inventory hosts: the one that founds, and the server that answers for the cluster.
    founder: str = ""
    coordinator: str = ""
    # The inventory's servers in the order of their node names, to be claimed for the founder.
    claims: tuple[str, ...] = ()
    founder_label: str = ""
    cluster_name: str = ""
    cluster_id: str = ""
    epoch: int = 0
    versions: Versions = field(default_factory=Versions)
    shared: dict[str, Any] = field(default_factory=dict)
    # The inventory describes the whole cluster, so a shared setting that it leaves out returns to its default.
    whole: bool = True
    join_urls: tuple[str, ...] = ()
    server_addresses: tuple[str, ...] = ()
    # Those of one agent, for a server that has no other server to reach.
    agent_addresses: tuple[str, ...] = ()
    # The variables of an operation on the whole cluster.
    given: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # For each of the cluster's secrets that is set, an inventory host that has it.
    secret_holders: dict[str, str] = field(default_factory=dict)


def _is_readdressed(host: InventoryHost, plan: Plan) -> bool:
    """A restore enrols every node anew, at the address that it has by then."""
    seen = host.membership
    has_moved = host.has_lost_address or host.given.get("node_ip", seen.node.ip) != seen.node.ip
    return has_moved and (plan.action == RESTORE or seen.epoch < plan.epoch)


def node_ip(host: InventoryHost, plan: Plan) -> str:
    if host.joined and not _is_readdressed(host, plan):
        return host.membership.node.ip
    peers = [*plan.server_addresses, *(values.host_of(url) for url in host.given.get("join_url", ()))]
    peers += plan.agent_addresses if roles.is_server(host.roles) else ()
    usable = [peer for peer in peers if values.is_address(peer)]
    return addresses.choose(host.survey, host.given.get("node_ip", ""), usable, plan.shared.get("api_vip", ""))


def node_settings(host: InventoryHost, plan: Plan) -> dict[str, Any]:
    """The `settings` argument of the modules, for this host."""
    found = {**host.given, **plan.shared}
    if plan.action:
        found.update(node_name=host.node_name, node_ip=node_ip(host, plan))
    return {**found, "kubernetes_version": plan.versions.kubernetes, "etcd_version": plan.versions.etcd}


def _addresses(hosts: Sequence[InventoryHost]) -> tuple[str, ...]:
    """Where the hosts are or, while none has settled on an address, everywhere that they could be."""
    settled = [host.membership.node.ip or host.given.get("node_ip") for host in hosts]
    if any(host.joined for host in hosts):
        return tuple(sorted(ip for ip in settled if ip))
    possible = [[ip] if ip else [each.ip for each in host.survey.addresses] for host, ip in zip(hosts, settled)]
    return tuple(sorted({ip for each in possible for ip in each}))


def _check_site(hosts: Sequence[InventoryHost], plan: Plan, shared: ClusterSettings) -> list[str]:
    def check(host: InventoryHost) -> Iterator[str]:
        yield from preflight.system(host)
        try:
            ip = node_ip(host, plan)
        except KeelError as error:
            ip = ""
            yield str(error)
        if host.joined:
            yield from preflight.joined(host, ip) if ip else ()
            return
        yield from preflight.blank(host)
        yield from preflight.networks(host, shared)
        if roles.runs_pods(host.roles):
            yield from upgrading.runtime(host, plan.versions.kubernetes)
        if plan.action == topology.JOIN_ELSEWHERE and host.token_kind != "pinned":
            yield (
                "keel_join_url leads outside the inventory, so keel_token must carry that cluster's CA pin. "
                "Create such a token with the join_token playbook."
            )

    def address(host: InventoryHost) -> str:
        with contextlib.suppress(KeelError):
            return node_ip(host, plan)
        return ""

    answered = [host for host in hosts if not host.silence]
    vip = [
        f"keel_api_vip {shared.api_vip} is the address of {host.name}. Choose one that no host has."
        for host in answered
        if shared.api_vip and shared.api_vip == address(host)
    ]
    return [
        *preflight.ranges(shared),
        *preflight.by_host([host for host in answered if host.in_run], check),
        *preflight.duplicates(answered, "node name", "keel_node_name", lambda host: host.node_name),
        *preflight.duplicates(answered, "address", "keel_node_ip", address),
        *preflight.clocks(answered),
        *vip,
    ]


def _about(base: Plan, server: InventoryHost) -> Plan:
    """`base`, for the cluster that `server` belongs to."""
    seen = server.membership
    known = dict.fromkeys((seen.node, *seen.servers))
    return replace(
        base,
        coordinator=server.name,
        cluster_name=seen.cluster_name,
        cluster_id=seen.cluster_id,
        epoch=seen.epoch,
        versions=seen.versions,
        join_urls=tuple(layout.url(each.ip, layout.JOIN_PORT) for each in known),
    )


def _with_addresses(hosts: Sequence[InventoryHost], base: Plan, action: str) -> Plan:
    servers = topology.servers(hosts)
    agents = [host for host in hosts if not roles.is_server(host.roles) and not host.silence]
    return replace(
        base,
        action=action,
        whole=not topology.outside_urls(hosts),
        server_addresses=_addresses(servers),
        agent_addresses=_addresses(agents[:1]) if len(servers) == 1 else (),
    )


def _restore(hosts: Sequence[InventoryHost], base: Plan, server: InventoryHost | None, problems: list[str]) -> Plan:
    if "snapshot" not in base.given:
        refuse_all([*problems, "keel_snapshot is not set. Set it to a file, an s3:// URL, latest or survivor."])
    known = [host.membership for host in hosts if host.joined]
    plan = replace(
        _with_addresses(hosts, base, RESTORE),
        cluster_id=known[0].cluster_id if known else "",
        epoch=max((each.epoch for each in known), default=0),
        versions=server.membership.versions if server else base.versions,
    )
    shared = settings.overlay(known[0].settings if known else ClusterSettings(), plan.shared)
    refuse_all(problems + _check_site(hosts, plan, shared))
    chosen = restoring.choose_host(hosts, base.given["snapshot"])
    return replace(plan, founder=chosen.name if chosen else "")


def _upgrade(hosts: Sequence[InventoryHost], plan: Plan) -> Plan:
    target = plan.versions.overridden(plan.shared)
    problems = list(upgrading.cluster(plan.versions, target))
    nodes = [host for host in hosts if host.joined and host.in_run]
    refuse_all(problems or preflight.by_host(nodes, lambda host: upgrading.node(host, target)))
    return replace(plan, versions=target)


def _site(hosts: Sequence[InventoryHost], base: Plan, decision: Decision, problems: list[str]) -> Plan:
    plan, servers = _with_addresses(hosts, base, decision.action), topology.servers(hosts)
    shared = settings.overlay(ClusterSettings(), plan.shared)
    known = decision.host or next((host for host in hosts if host.joined), None)
    if known is not None and known.joined:
        seen = known.membership
        plan = _about(plan, known) if decision.host else replace(plan, versions=seen.versions)
        shared = settings.overlay(seen.settings, plan.shared)
        problems += settings.disagreements(seen.cluster_name, seen.settings, plan.shared)
        problems += preflight.versions(seen.versions, plan.shared)
    refuse_all(problems + _check_site(hosts, plan, shared))
    if decision.action == topology.FOUND and decision.host is not None:
        founder, ip = decision.host, node_ip(decision.host, plan)
        plan = replace(
            plan,
            founder=founder.name,
            coordinator=founder.name,
            founder_label=Peer(founder.node_name, ip, founder.roles).label,
            claims=tuple(host.name for host in sorted(servers, key=lambda host: host.node_name) if not host.silence),
            join_urls=(layout.url(ip, layout.JOIN_PORT),),
        )
    growing = any(not host.joined and not host.silence and roles.ETCD in host.roles for host in hosts)
    return replace(plan, warnings=tuple(preflight.etcd_warning(hosts) if growing and plan.whole else ()))


def _check_reset(hosts: Sequence[InventoryHost], confirm: str) -> list[str]:
    def check(host: InventoryHost) -> Iterator[str]:
        name = host.membership.cluster_name
        if host.joined and host.given.get("confirm", confirm) != name:
            yield (
                f"reset deletes its data, its snapshots and its place in the cluster {name}. "
                f"To go ahead, set keel_confirm={name}."
            )

    return preflight.by_host([host for host in hosts if host.in_run], check)


def _check_removal(given: Mapping[str, Any], cluster_name: str) -> list[str]:
    problems = [] if given.get("nodes") else ["keel_nodes is empty. Set it to the nodes to remove."]
    if given.get("confirm") != cluster_name:
        problems.append(
            f"remove_node deletes the nodes' data and snapshots. To go ahead, set keel_confirm={cluster_name}."
        )
    return problems


def _variables(
    operation: str, hosts: Sequence[InventoryHost], unsurveyed: Sequence[InventoryHost]
) -> tuple[Plan, list[str]]:
    everyone = [*hosts, *unsurveyed]
    shared, conflicts = scopes.preferring(hosts, unsurveyed, scopes.CLUSTER)
    given, run_conflicts = scopes.of_run(everyone)
    if operation == RESET:
        # Each host may confirm its own cluster.
        run_conflicts.pop("confirm", None)
    if operation == REMOVE:
        leaving = [host for host in everyone if host.is_named(given.get("nodes", ()))]
        timeout, timeout_conflicts = scopes.preferring(leaving, everyone, ["drain_timeout"])
        given, run_conflicts = {**given, **timeout}, {**run_conflicts, **timeout_conflicts}
    own = next(host.given for host in hosts if host.in_run)
    given = {**{name: value for name, value in own.items() if name not in scopes.RUN}, **given}
    problems = [*preflight.by_host(everyone, lambda host: host.problems), *conflicts.values(), *run_conflicts.values()]
    return Plan(given=given, shared=shared, versions=Versions().overridden(shared)), problems


def make(
    operation: str,
    hosts: Sequence[InventoryHost],
    known_problems: Sequence[str] = (),
    unsurveyed: Sequence[InventoryHost] = (),
) -> Plan:
    """`hosts` are those of the run and every server of the inventory. The other agents are `unsurveyed`."""
    hosts = sorted(hosts, key=lambda host: host.name)
    if not any(host.in_run for host in hosts):
        raise KeelError(
            "No host of this run is in a group of the cluster. Put hosts in server and agent, "
            "or in etcd, kube_control_plane and kube_node."
        )
    answered = [host for host in hosts if not host.silence]
    silent = [host for host in hosts if host.silence]
    base, problems = _variables(operation, hosts, unsurveyed)
    own, shared, problems = base.given, base.shared, [*problems, *known_problems]
    if mismatch := preflight.cluster_name(hosts, shared.get("cluster_name", "")):
        refuse_all([*problems, *mismatch])
    if not any(host.in_run for host in answered) and operation in (SITE, PREPARE, RESET):
        refuse_all(
            [*problems, f"{names(silent)} did not answer ({silent[0].silence}). Check the inventory's SSH settings."]
        )
    if operation == RESET:
        refuse_all(problems + _check_reset(answered, own.get("confirm", "")))
        return base
    leaving = own.get("nodes", ()) if operation == REMOVE else ()
    if operation == SITE:
        restoring.check_none_unfinished(hosts)
    try:
        decision = topology.decide(hosts) if operation == SITE else Decision("", topology.newest_server(hosts, leaving))
    except KeelError as error:
        if problems:
            refuse_all([*problems, error.explanation])
        raise
    server = decision.host
    if operation == RESTORE:
        return _restore(hosts, base, server, problems)
    if server is not None and operation != STATUS:
        problems += preflight.by_host([server], preflight.token)
    if operation == SITE:
        return _site(hosts, base, decision, problems)
    if operation == PREPARE:
        refuse_all(problems + preflight.by_host([host for host in answered if host.in_run], preflight.system))
        return replace(base, versions=server.membership.versions.overridden(shared)) if server else base
    refuse_all(problems)
    if server is None:
        way_out = f"{names(silent)} did not answer. Bring a server back." if silent else "Run site to create one."
        raise KeelError(f"No server of the inventory that answered belongs to a cluster. {way_out}")
    if own.get("join_token_action", "create") == "create" and operation == JOIN_TOKEN and "join_token_dest" not in own:
        refuse_all(["A new join token is written to a file, never shown. Set keel_join_token_dest to its path."])
    if operation == REMOVE:
        refuse_all(_check_removal(own, server.membership.cluster_name))
    return _upgrade(hosts, _about(base, server)) if operation == UPGRADE else _about(base, server)
