"""The cluster as one server sees it. It changes nothing, and needs no quorum."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from ..._core import formats, layout
from ..._core.errors import UnreachableError
from ..._core.model.record import AUTHORITIES
from ..._core.model.state import Confirmation, Peer
from ..._core.pki import pki
from ..._core.rules import membership, status
from ..._core.rules.membership import EtcdMember, NotYetError
from ..._core.rules.status import ClusterStatus, NodeStatus
from ..._host.host import Host
from ..._host.remote import health, kube
from ..._host.remote.kube import Object
from ..._host.store import node_files
from .. import fetching
from ..executor import Report, Step


def _etcd_word(host: Host, node: Peer, members: Sequence[EtcdMember]) -> str:
    member = membership.find(members, node.name, node.peer_url)
    if member is not None and member.healthy:
        return "leader" if member.leader else "ok"
    if member is not None and member.learner:
        return "learner"
    if member is None and members:
        return "no member"
    return "no quorum" if host.network.is_open(node.ip, layout.ETCD_PEER_PORT) else "down"


def _node_status(
    host: Host, node: Peer, members: Sequence[EtcdMember], nodes: Mapping[str, Object] | None, confirmed: Confirmation
) -> NodeStatus:
    found = (nodes or {}).get(node.name)
    kubelet = "?" if nodes is None else "absent" if found is None else "Ready" if kube.is_ready(found) else "NotReady"
    # A Node stays Ready for most of a minute after its host has died.
    if kubelet == "Ready" and not host.network.is_open(node.ip, layout.KUBELET_PORT):
        kubelet = "silent"
    return NodeStatus(
        node.name,
        node.ip,
        node.roles,
        etcd=_etcd_word(host, node, members) if node.has_etcd else "",
        api=("ok" if health.api_is_ready(host, node.ip) else "down") if node.has_control_plane else "",
        join_server=("ok" if host.network.is_open(node.ip, layout.JOIN_PORT) else "down") if node.is_server else "",
        kubelet=kubelet if node.runs_pods else "",
        version=found["status"]["nodeInfo"]["kubeletVersion"] if found else "",
        generation=confirmed.generation,
        expires=confirmed.expires,
    )


def observe(host: Host, surveyed: Mapping[Peer, int]) -> ClusterStatus:
    """`surveyed` gives the generation on the disks of the hosts that answered, for when etcd cannot."""
    node_state = node_files.require_server(host)
    choice = fetching.fetch(host, node_state)
    view, record = choice.answer, choice.answer.record
    known = {node.name: node for node in (*surveyed, *view.server_list.servers)}
    confirmed = {node.name: Confirmation(record.epoch, generation) for node, generation in surveyed.items()}
    members: list[EtcdMember] = []
    nodes, note, unexported = None, None, False
    if view.revision:
        with contextlib.suppress(UnreachableError), fetching.connected(host, node_state, view) as store:
            known = {name: member.node for name, member in store.members().items()}
            confirmed = {**confirmed, **store.confirmations()}
            note, unexported = store.newest_snapshot(), store.is_token_unexported(record)
    with contextlib.suppress(NotYetError):
        members = fetching.etcd_members(host, view).probed(quorum=False)
    with contextlib.suppress(UnreachableError):
        if host.kube.get("/version", seconds=5) and membership.survivable(members) >= 0:
            nodes = {node["metadata"]["name"]: node for node in host.kube.items(kube.NODES)}

    def row(name: str) -> NodeStatus:
        return _node_status(host, known[name], members, nodes, confirmed.get(name, Confirmation(0, 0)))

    rows = host.clock.in_parallel(row, sorted(known), 32)
    return ClusterStatus(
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
    )


def run(host: Host, surveyed: Mapping[Peer, int]) -> Step:
    cluster, now = observe(host, surveyed), host.clock.now()
    problems = list(status.problems(cluster, now))
    values = {
        "cluster": formats.plain(cluster),
        "table": status.lines(cluster, now),
        "healthy": not problems,
        "problems": [problem for problem, _ in problems],
        "next_step": problems[0][1] if problems else "",
    }
    yield Report(values)
