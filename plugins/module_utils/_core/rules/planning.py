"""The plan of a run, and the rules that the operations share in making it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import layout, values
from ..errors import KeelError, refuse_all
from ..inputs import scopes
from ..model import roles
from ..model.settings import ClusterSettings, Versions
from ..model.survey import InventoryHost
from . import addresses, obstacles, preflight, topology, upgrading
from .topology import names

# The action of a plan, beside those that `topology` decides on.
RESTORE = "restore"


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
    # A reachable server of the cluster is among the run's hosts, and will save the cluster-wide settings.
    server_in_run: bool = False
    # A server has a new address, which agents may have no way to learn.
    server_has_moved: bool = False


def node_ip(host: InventoryHost, plan: Plan) -> str:
    if host.joined and not host.has_moved:
        return host.membership.node.ip
    peers = [*plan.server_addresses, *(values.host_of(url) for url in host.given.get("join_url", ()))]
    peers += plan.agent_addresses if roles.is_server(host.roles) else ()
    usable = [peer for peer in peers if values.is_address(peer)]
    return addresses.choose(host.survey, host.given.get("node_ip", ""), usable, plan.shared.get("api_vip", ""))


def needs_directions(host: InventoryHost, plan: Plan) -> bool:
    """An agent that may know no server's present address. It is told once the servers have settled."""
    known = {server.ip for server in host.membership.servers}
    is_lost = bool(known and plan.server_addresses) and known.isdisjoint(plan.server_addresses)
    return not roles.is_server(host.roles) and (plan.server_has_moved or (is_lost and plan.whole))


def node_settings(host: InventoryHost, plan: Plan) -> dict[str, Any]:
    """The `settings` argument of the modules, for this host."""
    found = {**host.given, **host.runtime, **plan.shared}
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


def host_problems(hosts: Sequence[InventoryHost], plan: Plan, shared: ClusterSettings) -> list[str]:
    """What keeps the hosts from being nodes of the planned cluster."""

    def check(host: InventoryHost) -> Iterator[str]:
        yield from preflight.system(host)
        try:
            node_ip(host, plan)
        except KeelError as error:
            yield str(error)
        yield from obstacles.problems(host, shared)
        if host.joined:
            yield from preflight.joined(host)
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

    reachable = [host for host in hosts if not host.silence]
    vip = [
        f"keel_api_vip {shared.api_vip} is the address of {host.name}. Choose one that no host has."
        for host in reachable
        if shared.api_vip and shared.api_vip == address(host)
    ]
    return [
        *preflight.ranges(shared),
        *preflight.settings_together(reachable, shared),
        *preflight.by_host([host for host in reachable if host.in_run], check),
        *preflight.duplicates(reachable, "node name", "keel_node_name", lambda host: host.node_name),
        *preflight.duplicates(reachable, "address", "keel_node_ip", address),
        *preflight.clocks(reachable),
        *vip,
    ]


def token_problems(server: InventoryHost | None) -> list[str]:
    return preflight.by_host([server], preflight.token) if server else []


def coordinated_by(server: InventoryHost, base: Plan) -> Plan:
    """`base`, for the cluster that `server` belongs to."""
    membership = server.membership
    peers = dict.fromkeys((membership.node, *membership.servers))
    return replace(
        base,
        coordinator=server.name,
        cluster_name=membership.cluster_name,
        cluster_id=membership.cluster_id,
        epoch=membership.epoch,
        versions=membership.versions,
        join_urls=tuple(layout.url(each.ip, layout.JOIN_PORT) for each in peers),
    )


def with_addresses(hosts: Sequence[InventoryHost], base: Plan, action: str) -> Plan:
    servers = topology.servers(hosts)
    agents = [host for host in hosts if not roles.is_server(host.roles) and not host.silence]
    return replace(
        base,
        action=action,
        whole=not topology.outside_urls(hosts),
        server_addresses=_addresses(servers),
        agent_addresses=_addresses(agents[:1]) if len(servers) == 1 else (),
    )


@dataclass(frozen=True)
class Draft:
    """What every operation starts from."""

    # Those of the run and every server of the inventory, by name.
    hosts: tuple[InventoryHost, ...]
    # It holds the variables, and nothing about the cluster yet.
    plan: Plan
    # Found so far. An operation refuses them together with its own.
    problems: tuple[str, ...]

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
            refuse_all([*self.problems, problem])

    @contextlib.contextmanager
    def adding_problems(self) -> Iterator[None]:
        """A refusal in this block also lists the problems found so far."""
        try:
            yield
        except KeelError as error:
            if self.problems:
                refuse_all([*self.problems, error.explanation])
            raise

    def newest_server(self, avoid: Collection[str] = ()) -> InventoryHost | None:
        with self.adding_problems():
            return topology.newest_server(self.hosts, avoid)

    def for_cluster_of(self, server: InventoryHost | None) -> Plan:
        if server is None:
            lost = self.unreachable
            way_out = f"{names(lost)} did not answer. Bring a server back." if lost else "Run site to create one."
            raise KeelError(f"No server of the inventory that answered belongs to a cluster. {way_out}")
        return coordinated_by(server, self.plan)


def draft(
    hosts: Sequence[InventoryHost],
    unsurveyed: Sequence[InventoryHost],
    run_variables: scopes.Agreed,
    known_problems: Sequence[str],
) -> Draft:
    hosts = sorted(hosts, key=lambda host: host.name)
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
    return Draft(tuple(hosts), plan, problems)
