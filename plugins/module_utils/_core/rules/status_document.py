"""Builds the JSON that docs/status-json.md describes. Each key is spelt out here, so that no other change moves one."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

from ..model.remarks import Remark, Topic
from ..model.survey import Membership
from . import end_of_life, status
from .status import ClusterStatus, NodeStatus, State

# The number rises only when a key goes or changes its meaning.
FORMAT = 1
Document = dict[str, Any]


def _time(moment: float) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) if moment else None


def _word(state: State) -> str | None:
    return None if state is State.NONE else state.name.lower()


def _node(node: NodeStatus, checked: Sequence[str]) -> Document:
    return {
        "name": node.name,
        "ip": node.ip or None,
        "roles": list(node.roles),
        "member": node.is_member,
        "checked": node.name in checked,
        "etcd": _word(node.etcd),
        "api_server": _word(node.api),
        "join_server": _word(node.join_server),
        "kubelet": _word(node.kubelet),
        "kubelet_version": node.version.lstrip("v") or None,
        "cordoned": node.cordoned if node.version else None,
        "certificates_expire": _time(node.expires),
    }


def _cluster(cluster: ClusterStatus) -> Document:
    usage = cluster.etcd_usage
    return {
        "name": cluster.name,
        "id": cluster.cluster_id,
        "kubernetes_version": cluster.kubernetes_version,
        "etcd_version": cluster.etcd_version,
        "quorum": cluster.survivable_failures >= 0,
        "survivable_failures": max(cluster.survivable_failures, 0),
        "etcd_bytes": usage.size or None,
        "etcd_quota_bytes": usage.quota or None,
        "rotation_phase": cluster.rotation_phase or None,
        "upgrade_phase": cluster.upgrade.phase if cluster.upgrade.is_under_way else None,
        "newest_snapshot": _time(cluster.newest_snapshot),
        "newest_copy": _time(cluster.newest_copy),
        "backup_proved": _time(cluster.proved),
        "next_expiry": _time(cluster.next_expiry),
    }


def _finding(remark: Remark, severity: str) -> Document:
    return {
        "severity": severity,
        "kind": str(remark.kind),
        "nodes": list(remark.nodes),
        "fields": dict(remark.fields),
        "message": remark.message,
        "next_step": remark.next_step or None,
    }


def _document(now: float, problems: Sequence[Remark], warnings: Sequence[Remark] = (), **parts: Any) -> Document:
    findings = [*(_finding(each, "problem") for each in problems), *(_finding(each, "warning") for each in warnings)]
    empty: Document = {"scope": "none", "cluster": None, "nodes": []}
    return {"format": FORMAT, "time": _time(now), "healthy": not problems, **empty, **parts, "findings": findings}


def _asides(cluster: ClusterStatus, now: float) -> Iterator[Remark]:
    """People read these in the table."""
    if cluster.token_unexported:
        yield Topic.TOKEN_UNEXPORTED.of(status.UNEXPORTED)
    yield from map(Topic.END_OF_LIFE.of, end_of_life.warnings(cluster.kubernetes_version, cluster.etcd_version, now))


def of_cluster(cluster: ClusterStatus, checked: Sequence[str], now: float) -> Document:
    """The `checked` nodes have run their own checks."""
    warnings = [*status.warnings(cluster), *_asides(cluster, now)]
    nodes = [_node(each, checked) for each in cluster.nodes]
    return _document(
        now, list(status.faults(cluster, now)), warnings, scope="cluster", cluster=_cluster(cluster), nodes=nodes
    )


def _alone(membership: Membership) -> Document:
    """Only a server tells a part's state."""
    node = membership.node
    parts = (node.has_etcd, node.has_control_plane, node.is_server, node.runs_pods)
    etcd, api, join_server, kubelet = (State.UNKNOWN if each else State.NONE for each in parts)
    return _node(NodeStatus(node.name, node.ip, node.roles, etcd, api, join_server, kubelet), [node.name])


def of_nodes(memberships: Sequence[Membership], problems: Sequence[Remark], now: float) -> Document:
    """No server has looked at the cluster. Any `problems` say why."""
    found = [(Remark.of(each, one.node.name), each.is_warning) for one in memberships for each in one.findings]
    return _document(
        now,
        [*problems, *(each for each, is_warning in found if not is_warning)],
        [each for each, is_warning in found if is_warning],
        scope="nodes" if memberships else "none",
        nodes=[_alone(each) for each in memberships],
    )


def text(document: Document) -> str:
    return json.dumps(document, indent=2) + "\n"
