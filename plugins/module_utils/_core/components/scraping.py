from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from .. import layout
from ..model import roles
from ..model.settings import ClusterSettings
from ..model.state import Peer
from .addons import Object

LABEL = "kubekeel.cluster/job"


@dataclass(frozen=True)
class Target:
    # The Kubernetes dashboards and alerts expect these job names.
    job: str
    port: int
    runs_on: Callable[[Collection[str]], bool]
    scheme: str = "http"


TARGETS = (
    Target("kube-etcd", layout.ETCD_METRICS_PORT, roles.has_etcd),
    Target("kube-controller-manager", layout.CONTROLLER_MANAGER_PORT, roles.has_control_plane, "https"),
    Target("kube-scheduler", layout.SCHEDULER_PORT, roles.has_control_plane, "https"),
    Target("kube-proxy", layout.PROXY_METRICS_PORT, roles.runs_pods),
    Target("kubekeel", layout.METRICS_PORT, roles.any_node),
)


def targets(shared: ClusterSettings) -> list[Target]:
    return [each for each in TARGETS if shared.monitoring and (shared.kube_proxy or each.job != "kube-proxy")]


def objects(target: Target, nodes: Sequence[Peer]) -> list[Object]:
    """The Prometheus operator reads Endpoints by default, and Kubernetes mirrors them as EndpointSlices."""
    metadata = {"name": f"{target.job}-metrics", "namespace": "kube-system", "labels": {LABEL: target.job}}
    ports = [{"name": f"{target.scheme}-metrics", "port": target.port, "protocol": "TCP"}]
    hosts = sorted((node for node in nodes if target.runs_on(node.roles)), key=lambda node: node.ip)
    addresses = [{"ip": node.ip, "nodeName": node.name} for node in hosts]
    subsets = [{"addresses": addresses, "ports": ports}] if addresses else []
    return [
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"clusterIP": "None", "ports": ports}},
        {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": subsets},
    ]
