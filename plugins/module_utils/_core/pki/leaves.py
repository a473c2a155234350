"""Which certificates a node holds, and what each says."""

from __future__ import annotations

from .. import layout, values
from ..model.record import CLIENT, ETCD, FRONT_PROXY, SERVER
from ..model.settings import ClusterSettings
from ..model.state import Peer
from .leaf import Leaf as Leaf

KUBELET_CLIENT_USER = "kube-apiserver-kubelet-client"
FRONT_PROXY_USER = "front-proxy-client"


ADMIN = Leaf("admin", CLIENT, "kubekeel-admin", (layout.ADMIN_GROUP,))


def shared_api_names(settings: ClusterSettings) -> tuple[str, ...]:
    """The names that every API server answers to."""
    names = (
        "localhost",
        layout.LOOPBACK,
        "kubernetes",
        "kubernetes.default",
        "kubernetes.default.svc",
        f"kubernetes.default.svc.{settings.cluster_domain}",
        settings.api_service_ip,
        settings.api_vip,
        values.host_of(settings.api_endpoint),
        *settings.tls_sans,
    )
    return tuple(name for name in names if name)


def of(node: Peer, settings: ClusterSettings) -> list[Leaf]:
    own = tuple(dict.fromkeys((node.name, node.ip)))
    leaves = []
    if node.has_etcd:
        leaves.append(Leaf("etcd", ETCD, node.name, hosts=(*own, "localhost", layout.LOOPBACK)))
    if node.is_server:
        leaves += [
            Leaf("etcd-client", ETCD, f"client:{node.name}"),
            Leaf("join", SERVER, "kubekeel-join", hosts=(*own, layout.JOIN_SERVER_NAME), client=False),
            Leaf("admin", CLIENT, f"kubekeel:{node.name}", ("system:masters",)),
        ]
    if node.has_control_plane:
        hosts = tuple(dict.fromkeys((*own, *shared_api_names(settings))))
        leaves += [
            Leaf("apiserver", SERVER, "kube-apiserver", hosts=hosts, client=False),
            Leaf("apiserver-kubelet-client", CLIENT, KUBELET_CLIENT_USER),
            Leaf("front-proxy-client", FRONT_PROXY, FRONT_PROXY_USER),
            Leaf("controller-manager", CLIENT, "system:kube-controller-manager"),
            Leaf("scheduler", CLIENT, "system:kube-scheduler"),
        ]
    if node.runs_pods:
        user = f"system:node:{node.name}"
        leaves += [
            Leaf("kubelet", CLIENT, user, ("system:nodes",)),
            Leaf("kubelet-serving", SERVER, user, ("system:nodes",), hosts=own, client=False),
            Leaf("kube-proxy", CLIENT, "system:kube-proxy"),
        ]
    return leaves
