from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import ips, layout, values
from ..addons import keeping, refusals
from ..errors import KeelError, Problem, refuse_all
from ..inputs import parsers, scopes
from ..model import carried, roles, settings
from ..model.settings import ClusterSettings, Versions
from ..model.state import Peer
from ..model.survey import InventoryHost
from ..model.upgrade_state import UpgradeState
from . import addresses, name_servers, node_ranges, obstacles, preflight, restoring, runtimes, topology, upgrading
from .topology import about, names

RESTORE = "restore"


@dataclass(frozen=True)
class Plan:
    """Every host reads the plan, so its size depends on the servers alone."""

    action: str = ""
    # The founder, or the host that opens a snapshot, and the server that answers for the cluster go by their
    # inventory names.
    founder: str = ""
    coordinator: str = ""
    # These inventory servers are claimed for the founder, in the order of their node names.
    claims: tuple[str, ...] = ()
    founder_label: str = ""
    cluster_name: str = ""
    cluster_id: str = ""
    epoch: int = 0
    line: int = 0
    versions: Versions = field(default_factory=Versions)
    shared: dict[str, Any] = field(default_factory=dict)
    # The inventory describes the whole cluster, so a shared setting that it leaves out returns to its default.
    whole: bool = True
    join_urls: tuple[str, ...] = ()
    server_addresses: tuple[str, ...] = ()
    # A server with no other server to reach goes by one agent's addresses.
    agent_addresses: tuple[str, ...] = ()
    given: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    # This maps each cluster secret that is set to an inventory host that has it.
    secret_holders: dict[str, str] = field(default_factory=dict)
    # A reachable server of the cluster is among the run's hosts, and will save the cluster-wide settings.
    server_in_run: bool = False
    # A server has a new address, which agents may have no way to learn.
    server_has_moved: bool = False
    # These inventory servers remember the cluster, which no longer lists them.
    returning: tuple[str, ...] = ()
    # A restore has started, and has not yet brought every node in.
    is_restoring: bool = False
    # Every API server that was asked runs the cluster's version.
    has_settled_version: bool = False
    # The digest covers keel_maintenance_tasks and what that file includes.
    tasks_digest: str = ""
    families: tuple[int, ...] = ()
    node_family: int = 0
    uses_ipvs: bool = False
    # The tags skip the charts, so no server saves the settings of the add-ons.
    keeps_addons: bool = False
    # The operations that install the cluster's binaries know where its upgrade stands.
    upgrade: UpgradeState = field(default_factory=UpgradeState)


def node(host: InventoryHost, plan: Plan) -> Peer:
    earlier, planned = host.membership.node.ips if host.joined else (), Peer(host.node_name, "", host.roles)
    if host.joined and not host.has_moved:
        return planned.at(earlier)
    peers = [*plan.server_addresses, *(values.host_of(url) for url in host.given.get("join_url", ()))]
    peers += plan.agent_addresses if roles.is_server(host.roles) else ()
    usable = [peer for peer in peers if values.is_address(peer)]
    network = addresses.Network(plan.families, plan.node_family, usable, plan.shared.get("api_vip", ""))
    return planned.at(addresses.choose(host.survey, network, host.roles, host.stated_ips, earlier))


def node_ip(host: InventoryHost, plan: Plan) -> str:
    return node(host, plan).ip


def needs_directions(host: InventoryHost, plan: Plan) -> bool:
    """An agent may know no server's present address, and is then told once the servers have settled."""
    known = {server.ip for server in host.membership.servers}
    is_lost = bool(known and plan.server_addresses) and known.isdisjoint(plan.server_addresses)
    return not roles.is_server(host.roles) and (plan.server_has_moved or (is_lost and plan.whole))


def has_kubelet_of_the_past(host: InventoryHost, plan: Plan) -> bool:
    """A restore takes an agent to the snapshot's version. One that was off meanwhile is ahead of the API servers."""
    if not (host.membership.cluster_name and plan.has_settled_version) or host.membership.node.is_server:
        return False
    running, wanted = map(values.version_key, (host.membership.kubelet_version, plan.versions.kubernetes))
    return not roles.is_server(host.roles) and (running > wanted or (plan.is_restoring and running != wanted))


def node_settings(host: InventoryHost, plan: Plan) -> dict[str, Any]:
    found = {**host.given, **host.runtime, **plan.shared}
    if roles.runs_pods(host.roles) and not runtimes.of(host):
        # A node that enrols again would else take an upstream containerd that was only prepared for it.
        found["containerd_version"] = parsers.PACKAGE
    if plan.uses_ipvs:
        found = carried.beneath({"kube_proxy_args": {"proxy-mode": ["ipvs"]}}, found)
    if plan.action:
        found["node_name"] = host.node_name
    # Without families, the host chooses once a join server has told it the cluster's.
    if plan.action and plan.families:
        found["node_ip"] = ",".join(node(host, plan).ips)
    return {**found, "kubernetes_version": plan.versions.kubernetes, "etcd_version": plan.versions.etcd}


def own_settings(host: InventoryHost) -> dict[str, Any]:
    """Returns the `node_settings` that a node gets from `site` unless another host's variables or state add to them."""
    return node_settings(host, coordinated_by(host, Plan(topology.JOIN, families=host.membership.settings.families)))


def _addresses(hosts: Sequence[InventoryHost]) -> tuple[str, ...]:
    """Returns the hosts' addresses or, while none has settled on one, all that they could have."""

    def possible(host: InventoryHost) -> Iterator[str]:
        yield from host.stated_ips
        open_families = {4, 6} - set(map(ips.family, host.stated_ips))
        yield from (each.ip for each in host.survey.addresses if ips.family(each.ip) in open_families)

    if any(host.joined for host in hosts):
        settled = (host.membership.node.ips if host.joined else host.stated_ips for host in hosts)
        return tuple(sorted(ip for each in settled for ip in each))
    return tuple(sorted({ip for host in hosts for ip in possible(host)}))


def _families(hosts: Sequence[InventoryHost], shared: Mapping[str, Any], action: str) -> tuple[int, ...]:
    member = next((host.membership for host in hosts if host.membership.cluster_name), None)
    if member is not None:
        return member.settings.families
    is_unknown = action == topology.JOIN_ELSEWHERE and "service_cidr" not in shared
    return () if is_unknown else settings.overlay(ClusterSettings(), shared).families


def _node_family(hosts: Sequence[InventoryHost], families: Sequence[int]) -> int:
    """Prefers the family of the nodes so far, and then the one that keel_node_ip puts first."""
    settled = (ips.family(host.membership.node.ip) for host in hosts if host.joined)
    stated = (ips.family(host.stated_ips[0]) for host in hosts if host.stated_ips)
    return next(settled, 0) or next((each for each in stated if each in families), 0)


def _range_problems(hosts: Sequence[InventoryHost], shared: ClusterSettings) -> Iterator[str]:
    """A join server also counts the nodes that this run does not see."""
    nodes = [host for host in hosts if roles.runs_pods(host.roles) and not host.silence]
    new = [host for host in nodes if host.in_run and not host.membership.node.runs_pods]
    flags: node_ranges.Flags = next(
        (each.given.get("controller_manager_args", {}) for each in topology.servers(nodes)), {}
    )
    if new and (shortage := node_ranges.shortage(shared, flags, len(nodes))):
        yield about(new, f"{names(new)}: {len(nodes)} hosts are to run pods. {shortage}")


def host_problems(hosts: Sequence[InventoryHost], plan: Plan, shared: ClusterSettings) -> list[str]:
    def check(host: InventoryHost) -> Iterator[str]:
        if host.survey.kubeadm.is_present and not host.joined:
            yield "It is a node of a kubeadm cluster. To take that over, run the playbook adopt, first with --check."
            return
        yield from preflight.system(host)
        try:
            yield from preflight.carrier(host, node(host, plan), shared)
        except KeelError as error:
            yield str(error)
        yield from obstacles.problems(host, shared)
        if host.joined:
            yield from preflight.joined(host)
            return
        yield from preflight.blank(host)
        yield from preflight.networks(host, shared)
        if roles.runs_pods(host.roles):
            given = {**host.given, **runtimes.of(host, plan.versions.kubernetes)}
            yield from upgrading.runtime(replace(host, given=given), plan.versions.kubernetes)
        if plan.action == topology.JOIN_ELSEWHERE and host.token_kind != "pinned":
            yield (
                "keel_join_url leads outside the inventory, so keel_token must carry that cluster's CA pin. "
                "Create such a token with the join_token playbook."
            )

    def address(family: int, host: InventoryHost) -> str:
        with contextlib.suppress(KeelError):
            return ips.of_family(node(host, plan).ips, family)
        return ""

    reachable = [host for host in hosts if not host.silence]
    vip = [
        about([host], f"keel_api_vip {shared.api_vip} is the address of {host.name}. Choose one that no host has.")
        for host in reachable
        if shared.api_vip and shared.api_vip == address(ips.family(shared.api_vip), host)
    ]
    return [
        *(preflight.ranges(shared) if shared.pod_cidr else ()),
        *(_range_problems(hosts, shared) if plan.action != topology.JOIN_ELSEWHERE else ()),
        *preflight.dns(shared),
        *(refusals.addresses(hosts, shared) if plan.action != topology.JOIN_ELSEWHERE else ()),
        *name_servers.refusals(shared, [host.given for host in reachable]),
        *preflight.tunnel_ports(shared),
        *(preflight.vip_family(shared) if plan.families else ()),
        *preflight.settings_together(reachable, shared),
        *preflight.by_host([host for host in reachable if host.in_run], check),
        *preflight.duplicates(reachable, "node name", "keel_node_name", lambda host: host.node_name),
        *preflight.duplicates(reachable, "address", "keel_node_ip", functools.partial(address, 4)),
        *preflight.duplicates(reachable, "address", "keel_node_ip", functools.partial(address, 6)),
        *preflight.clocks(reachable),
        *vip,
    ]


def token_problems(server: InventoryHost | None) -> list[str]:
    return preflight.by_host([server], preflight.token) if server else []


def coordinated_by(server: InventoryHost, base: Plan) -> Plan:
    membership = server.membership
    peers = dict.fromkeys((membership.node, *membership.servers))
    return replace(
        base,
        coordinator=server.name,
        cluster_name=membership.cluster_name,
        cluster_id=membership.cluster_id,
        epoch=membership.epoch,
        versions=membership.versions,
        uses_ipvs=membership.uses_ipvs,
        join_urls=tuple(layout.url(each.ip, layout.JOIN_PORT) for each in peers),
    )


def with_addresses(hosts: Sequence[InventoryHost], base: Plan, action: str) -> Plan:
    servers = topology.servers(hosts)
    agents = [host for host in hosts if not roles.is_server(host.roles) and not host.silence]
    families = _families(hosts, base.shared, action)
    return replace(
        base,
        action=action,
        families=families,
        node_family=_node_family([*servers, *hosts], families),
        whole=not topology.outside_urls(hosts),
        server_addresses=_addresses(servers),
        agent_addresses=_addresses(agents[:1]) if len(servers) == 1 else (),
    )


@dataclass(frozen=True)
class Draft:
    # These are the run's hosts and every server of the inventory, sorted by name.
    hosts: tuple[InventoryHost, ...]
    # The plan holds the variables, and nothing about the cluster yet.
    plan: Plan
    # An operation refuses these problems together with its own.
    problems: tuple[str, ...]
    # The agents that --limit leaves out have only the variables that are not their own.
    unsurveyed: tuple[InventoryHost, ...] = ()

    @property
    def reachable_in_run(self) -> list[InventoryHost]:
        return [host for host in self.hosts if host.in_run and not host.silence]

    @property
    def unreachable(self) -> list[InventoryHost]:
        return [host for host in self.hosts if host.silence]

    def require_reachable_host(self) -> None:
        if not self.reachable_in_run:
            lost = self.unreachable
            problem = f"{names(lost)} did not answer ({lost[0].silence}). Check the inventory's SSH settings."
            refuse_all([*self.problems, about(lost, problem)])

    @contextlib.contextmanager
    def adding_problems(self) -> Iterator[None]:
        """A refusal in this block also lists the problems found so far."""
        try:
            yield
        except KeelError as error:
            if self.problems:
                refuse_all([*self.problems, Problem.of(error.hosts, error.explanation)])
            raise

    def newest_server(self, avoid: Collection[str] = ()) -> InventoryHost | None:
        with self.adding_problems():
            return topology.newest_server(self.hosts, avoid)

    def for_cluster_of(self, server: InventoryHost | None) -> Plan:
        if server is None:
            lost = self.unreachable
            way_out = "Run site to create one."
            if lost:
                way_out = f"{names(lost)} did not answer ({lost[0].silence}). Bring a server back."
            raise KeelError(f"No server of the inventory that answered belongs to a cluster. {way_out}")
        return coordinated_by(server, self.plan)


def draft(
    hosts: Sequence[InventoryHost],
    unsurveyed: Sequence[InventoryHost],
    run_variables: scopes.Agreed,
    known_problems: Sequence[str],
) -> Draft:
    restored = [host for host in hosts if host.survey.restore == restoring.STARTED]
    hosts = sorted(keeping.as_if_stated(hosts, unsurveyed, restored), key=lambda host: host.name)
    first = next((host for host in hosts if host.in_run), None)
    if first is None:
        raise KeelError(
            "No host of this run is in a group of the cluster. Put hosts in server and agent, "
            "or in etcd, kube_control_plane and kube_node."
        )
    shared, conflicts = scopes.preferring(hosts, unsurveyed, scopes.CLUSTER)
    run_values, run_conflicts = run_variables
    problems = (
        *preflight.by_host([*hosts, *unsurveyed], lambda host: host.problems),
        *conflicts.values(),
        *run_conflicts.values(),
        *known_problems,
    )
    if mismatch := preflight.cluster_name(hosts, shared.get("cluster_name", "")):
        refuse_all([*problems, *mismatch])
    host_values = {name: value for name, value in first.given.items() if name not in scopes.RUN}
    blank = [host for host in (*topology.servers(hosts), *hosts) if not host.silence and not host.joined]
    versions = blank[0].survey.versions.overridden(shared) if blank else Versions.chosen(shared)
    plan = Plan(given={**host_values, **run_values}, shared=shared, versions=versions)
    return Draft(tuple(hosts), plan, problems, tuple(unsurveyed))
