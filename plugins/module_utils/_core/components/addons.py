"""The objects that every cluster gets: role bindings, and CoreDNS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import layout
from ..model.settings import ClusterSettings
from . import templates
from .labels_and_taints import CONTROL_PLANE_ROLE
from .services import apiserver

Object = dict[str, Any]

_RBAC = "rbac.authorization.k8s.io"
_DNS_LABELS = {"k8s-app": "kube-dns"}
_DNS_PORT = 1053

_COREFILE = """\
.:1053 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes {{ domain }} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
{% if forward %}
    forward . /etc/resolv.conf
{% endif %}
    cache 30
    reload
    loadbalance
}
"""


def _binding(name: str, role: str, subject: Object) -> Object:
    return {
        "apiVersion": f"{_RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }


def access() -> list[Object]:
    return [
        _binding(layout.ADMIN_GROUP, "cluster-admin", {"apiGroup": _RBAC, "kind": "Group", "name": layout.ADMIN_GROUP}),
        _binding(
            "kubekeel:apiserver-to-kubelet",
            "system:kubelet-api-admin",
            {"apiGroup": _RBAC, "kind": "User", "name": apiserver.KUBELET_CLIENT_USER},
        ),
    ]


def _system(api_version: str, kind: str, name: str, **fields: Any) -> Object:
    metadata = {"name": name, "namespace": "kube-system", "labels": _DNS_LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _dns_pod(image: str) -> Object:
    container = {
        "name": "coredns",
        "image": image,
        "args": ["-conf", "/etc/coredns/Corefile"],
        "resources": {"requests": {"cpu": "100m", "memory": "70Mi"}, "limits": {"memory": "512Mi"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns", "readOnly": True}],
        "livenessProbe": {"httpGet": {"path": "/health", "port": 8080}, "initialDelaySeconds": 60, "timeoutSeconds": 5},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8181}, "periodSeconds": 2, "timeoutSeconds": 2},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "runAsUser": 65532,
            # The upstream binary carries this capability, and does not start without it.
            "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
        },
    }
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": _DNS_LABELS}}
    return {
        "serviceAccountName": "coredns",
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "tolerations": [
            {"key": CONTROL_PLANE_ROLE, "operator": "Exists"},
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
        ],
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]
            }
        },
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": "coredns"}}],
    }


def dns(settings: ClusterSettings, servers: Sequence[str] = (), *, forward: bool) -> list[Object]:
    """Without an upstream resolver to `forward` to, CoreDNS answers for the cluster alone."""
    corefile = templates.render(_COREFILE, domain=settings.cluster_domain, forward=forward)
    reads = ["list", "watch"]
    rules = [
        {"apiGroups": [""], "resources": ["endpoints", "services", "pods", "namespaces"], "verbs": reads},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": reads},
    ]
    # A pod gets its node's name servers only when it is made, so a change of `servers` must replace CoreDNS's.
    noted = {"annotations": {"kubekeel.cluster/dns-servers": " ".join(servers)}} if servers else {}
    deployment = {
        "replicas": 2,
        "selector": {"matchLabels": _DNS_LABELS},
        "template": {"metadata": {"labels": _DNS_LABELS, **noted}, "spec": _dns_pod(settings.coredns_image)},
    }
    ports = [
        {"name": "dns", "port": 53, "targetPort": _DNS_PORT, "protocol": "UDP"},
        {"name": "dns-tcp", "port": 53, "targetPort": _DNS_PORT, "protocol": "TCP"},
        {"name": "metrics", "port": 9153, "targetPort": 9153, "protocol": "TCP"},
    ]
    service: Object = {"selector": _DNS_LABELS, "clusterIP": settings.dns_ips[0], "ports": ports}
    if len(settings.dns_ips) > 1:
        service.update(ipFamilyPolicy="RequireDualStack", clusterIPs=list(settings.dns_ips))
    return [
        _system("v1", "ServiceAccount", "coredns"),
        {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": "system:coredns"}, "rules": rules},
        _binding(
            "system:coredns",
            "system:coredns",
            {"kind": "ServiceAccount", "name": "coredns", "namespace": "kube-system"},
        ),
        _system("v1", "ConfigMap", "coredns", data={"Corefile": corefile}),
        _system("apps/v1", "Deployment", "coredns", spec=deployment),
        _system("v1", "Service", "kube-dns", spec=service),
    ]
