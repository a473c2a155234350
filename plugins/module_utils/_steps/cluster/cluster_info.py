"""Report the cluster as one server sees it. This changes nothing, and needs no quorum."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._core import awaited, formats, layout
from ..._core.addons import catalog
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.findings import Finding
from ..._core.model.record import AUTHORITIES
from ..._core.model.state import Confirmation, Member, Peer
from ..._core.model.survey import Membership
from ..._core.pki import pki
from ..._core.revocation import rules
from ..._core.rules import capacity, ephemeral, membership, roll_call, status, status_document
from ..._core.rules.membership import EtcdMember, NotYetError
from ..._core.rules.roll_call import Inventory
from ..._core.rules.status import ClusterStatus, NodeStatus, State
from ..._host.etcd.datastore import LOCK, View
from ..._host.host import Host
from ..._host.remote import health, kube
from ..._host.remote.kube import Object
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching
from ..addons import checking
from ..executor import Report, Step
from ..network import service_ranges, switching
from ..rollout import ledger
from . import etcd_space, trial_write

_WRITE_SECONDS = 5
# A node that a run is restarting gets this long.
_RESTART_SECONDS = 60


def _etcd_state(host: Host, node: Peer, members: Sequence[EtcdMember]) -> State:
    member = membership.find(members, node.name, node.peer_url)
    if member is not None and member.healthy:
        return State.LEADER if member.leader else State.OK
    if member is not None and member.learner:
        return State.LEARNER
    if member is None and members:
        return State.NO_MEMBER
    return State.NO_QUORUM if host.network.is_open(node.ip, layout.ETCD_PEER_PORT) else State.DOWN


def _kubelet_state(host: Host, node: Peer, nodes: Mapping[str, Object] | None) -> State:
    if nodes is None or node.name not in nodes:
        return State.UNKNOWN if nodes is None else State.ABSENT
    if not kube.is_ready(nodes[node.name]):
        return State.NOT_READY
    # A Node stays Ready for most of a minute after its host has died.
    return State.READY if host.network.is_open(node.ip, layout.KUBELET_PORT) else State.SILENT


def _up(answers: bool) -> State:
    return State.OK if answers else State.DOWN


def _node_status(
    host: Host, node: Peer, members: Sequence[EtcdMember], nodes: Mapping[str, Object] | None, confirmed: Confirmation
) -> NodeStatus:
    found = (nodes or {}).get(node.name)
    return NodeStatus(
        node.name,
        node.ip,
        node.roles,
        etcd=_etcd_state(host, node, members) if node.has_etcd else State.NONE,
        api=_up(health.api_is_ready(host, node.ip)) if node.has_control_plane else State.NONE,
        join_server=_up(host.network.is_open(node.ip, layout.JOIN_PORT)) if node.is_server else State.NONE,
        kubelet=_kubelet_state(host, node, nodes) if node.runs_pods else State.NONE,
        version=found["status"]["nodeInfo"]["kubeletVersion"] if found else "",
        generation=confirmed.generation,
        expires=confirmed.expires,
        package=confirmed.package,
        failed_package=confirmed.failed_package,
        cordoned=bool(found and found["spec"].get("unschedulable")),
    )


def _with_versions(host: Host, row: NodeStatus) -> NodeStatus:
    with contextlib.suppress(KeelError):
        row = replace(row, etcd_version=host.etcd.version_at(row.ip) if row.etcd.works else "")
        row = replace(row, api_version=host.kube.version_at(row.ip) if row.api.works else "")
    return row


def _with_datastore(host: Host, cluster: ClusterStatus, node_state: NodeState, view: View) -> ClusterStatus:
    members = fetching.etcd_members(host, view)
    with contextlib.suppress(NotYetError):
        usage = capacity.fullest(list(etcd_space.usages(members).values()))
        cluster = replace(cluster, etcd_usage=usage or cluster.etcd_usage)
        cluster = replace(cluster, etcd_alarms=tuple(members.alarms()))
    if cluster.survivable_failures < 0 or cluster.etcd_alarms:
        return cluster
    with fetching.connected(host, node_state, view) as store:
        try:
            host.clock.retry(lambda: trial_write.run(host, store), UnreachableError, _WRITE_SECONDS, pause=1)
            rollout = ledger.read(store)[0]
            cluster = replace(cluster, failed_upgrades=rollout.failures if rollout.holds_for(view.record) else {})
            return replace(cluster, lock_holder="".join(each.value for each in store.etcd.read(LOCK).values()))
        except UnreachableError as error:
            return replace(cluster, write_error=str(error))


def observe(host: Host, surveyed: Sequence[Membership]) -> ClusterStatus:
    """Lists members only. The `surveyed` hosts stand in for them while etcd cannot be read."""
    node_state = node_files.require_server(host)
    choice = fetching.fetch(host, node_state)
    view, record = choice.answer, choice.answer.record
    known = {node.name: node for node in (*(each.node for each in surveyed), *view.server_list.servers)}
    confirmed = {each.node.name: Confirmation(record.epoch, each.generation, package="?") for each in surveyed}
    members: list[EtcdMember] = []
    bound: dict[str, Member] = {}
    departed: tuple[str, ...] = ()
    nodes, note, unexported, package = None, None, False, ""
    if view.revision:
        with contextlib.suppress(UnreachableError), fetching.connected(host, node_state, view) as store:
            bound, departed = store.members(), tuple(store.departed())
            known = {name: member.node for name, member in bound.items()}
            confirmed = {**confirmed, **store.confirmations()}
            note, unexported, package = store.newest_snapshot(), store.is_token_unexported(record), store.package(view)
    with contextlib.suppress(NotYetError):
        members = fetching.etcd_members(host, view).probed(quorum=False)
    with contextlib.suppress(UnreachableError):
        if host.kube.get("/version", seconds=5) and membership.survivable(members) >= 0:
            nodes = {node["metadata"]["name"]: node for node in host.kube.items(kube.NODES)}

    silent = set() if nodes is None else ephemeral.silent(bound, nodes)

    def row(name: str) -> NodeStatus:
        found = _node_status(host, known[name], members, nodes, confirmed.get(name, Confirmation(0, 0, package="?")))
        if name in bound and bound[name].is_ephemeral and (name in silent or found.kubelet is State.SILENT):
            found = replace(found, kubelet=State.AWAY)
        return _with_versions(host, found)

    rows = host.clock.in_parallel(row, sorted(known), 32)
    cluster = ClusterStatus(
        name=record.name,
        cluster_id=record.cluster_id,
        epoch=record.epoch,
        generation=record.generation,
        source=choice.source,
        kubernetes_version=record.versions.kubernetes,
        etcd_version=record.versions.etcd,
        survivable_failures=max(membership.survivable(members), -1),
        rotation_phase=record.rotation.phase,
        rotation_id=record.rotation.id,
        authorities_expire=int(min(pki.expiry(record.signer(part).public) for part in AUTHORITIES)),
        cert_lifetime=record.settings.cert_lifetime,
        nodes=tuple(rows),
        newest_snapshot=note.taken if note else 0,
        token_unexported=unexported,
        package=package,
        upgrade=record.public().upgrade,
        exposed={
            each.server: parts for each in record.exposures if (parts := tuple(rules.exposed_parts(record, each)))
        },
        is_removal_held=ephemeral.is_held(bound, silent),
        departed=departed,
        overlaps=() if nodes is None else service_ranges.overlaps(host.kube, record.settings, known.values()),
        network_notices=switching.notices(host, record.settings, (nodes or {}).values()),
    )
    return _with_datastore(host, cluster, node_state, view)


@awaited.during("checking the cluster's health")
def _settled(host: Host, surveyed: Sequence[Membership]) -> ClusterStatus:
    """While a run is at work, a node counts as down only if it stays so."""
    cluster, deadline = observe(host, surveyed), host.clock.monotonic() + _RESTART_SECONDS
    is_busy = bool(cluster.rotation_phase or cluster.lock_holder)
    while is_busy and status.has_outage(cluster) and host.clock.monotonic() < deadline:
        host.clock.sleep(2)
        cluster = status.lasting(cluster, observe(host, surveyed))
    return cluster


@awaited.during("trying the add-ons")
def _addon_findings(host: Host, cluster: ClusterStatus) -> tuple[Finding, ...]:
    """An add-on on a node that is down is no fault of its own, and without the API none can be judged."""
    names = catalog.chosen(node_files.require_server(host).trust.settings)
    nodes = {node.name for node in cluster.nodes if node.kubelet is State.READY}
    return checking.findings(host, names, cluster.kubernetes_version, nodes) if names and nodes else ()


def run(host: Host, inventory: Inventory) -> Step:
    cluster, now = _settled(host, inventory.surveyed), host.clock.now()
    cluster = replace(
        cluster,
        nodes=roll_call.rows(cluster.nodes, inventory),
        findings=_addon_findings(host, cluster),
        newest_copy=max((each.copied for each in inventory.surveyed), default=0),
        proved=max((each.proved for each in inventory.surveyed), default=0),
    )
    problems = list(status.problems(cluster, now))
    values = {
        "cluster": formats.plain(cluster),
        "document": status_document.of_cluster(cluster, [each.node.name for each in inventory.surveyed], now),
        "table": status.lines(cluster, now),
        "healthy": not problems,
        "problems": [problem for problem, _ in problems],
        "notices": list(status.notices(cluster)),
        "next_step": problems[0][1] if problems else "",
    }
    yield Report(values)
