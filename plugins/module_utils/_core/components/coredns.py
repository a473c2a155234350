from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..model.settings import ClusterSettings
from ..rules import name_servers
from . import templates
from .addons import RBAC, Object, binding
from .corefile import ports as corefile_ports
from .labels_and_taints import CONTROL_PLANE_ROLE

PORT = 53
REPLICAS = 2
LOST_NODE = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_DNS_LABELS = {"k8s-app": "kube-dns"}

_COREFILE = """\
.:{{ port }} {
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
{% if upstreams %}
    forward . {{ upstreams | join(' ') }} {
        max_concurrent 1000
    }
{% endif %}
    cache 30
    reload
    loadbalance
}
{% for zone, servers in zones | dictsort %}
{{ zone }}:{{ port }} {
    errors
    prometheus :9153
    forward . {{ servers | join(' ') }} {
        max_concurrent 1000
    }
    cache 30
}
{% endfor %}
"""


@dataclass(frozen=True)
class Spec:
    settings: ClusterSettings
    node_servers: Sequence[str]
    # If no node has a name server and there is no upstream, CoreDNS answers for the cluster alone.
    node_resolves: bool
    port: int = PORT
    # A count of 0 leaves the replicas as they are.
    replicas: int = REPLICAS
    # The operator's ConfigMap has these files, if it takes the place of ours.
    their_files: Mapping[str, str] = field(default_factory=dict)


def _service_ports(service: Object) -> list[int]:
    """A target that is a name leads to whichever port the pods give that name."""
    entries = (each for each in service.get("spec", {}).get("ports") or () if each.get("port") == PORT)
    return [port for port in (each.get("targetPort") or PORT for each in entries) if isinstance(port, int)]


def _container_ports(deployment: Object) -> list[int]:
    containers = deployment.get("spec", {}).get("template", {}).get("spec", {}).get("containers") or ()
    declared = (each for container in containers for each in container.get("ports") or ())
    return [each.get("containerPort") for each in declared if each.get("protocol") == "UDP"]


def beside(spec: Spec, replacements: Sequence[Object]) -> Spec:
    """Fits our objects to those of the operator's that take the place of some, whichever port they were written for."""
    theirs = {each["kind"]: each for each in replacements}
    files = {name: str(text) for name, text in (theirs.get("ConfigMap", {}).get("data") or {}).items()}
    wanted = [
        *_service_ports(theirs.get("Service", {})),
        *(_container_ports(theirs["Deployment"]) if "Deployment" in theirs else ()),
        PORT,
    ]
    listening = corefile_ports(files, spec.settings.cluster_domain) or wanted
    return replace(spec, port=next((each for each in wanted if each in listening), listening[0]), their_files=files)


def corefile(spec: Spec) -> str:
    """max_concurrent bounds the memory if an outside server sends a query back, which nothing here can know."""
    settings = spec.settings

    def outside(servers: Sequence[str]) -> list[str]:
        return [each for each in servers if not name_servers.leads_back(each, settings)]

    return templates.render(
        _COREFILE,
        port=spec.port,
        domain=settings.cluster_domain,
        upstreams=outside(settings.dns_upstreams) or (["/etc/resolv.conf"] if spec.node_resolves else []),
        zones={zone: outside(servers) for zone, servers in settings.dns_stub_zones.items() if outside(servers)},
    )


def _system(api_version: str, kind: str, name: str, **fields: Any) -> Object:
    metadata = {"name": name, "namespace": "kube-system", "labels": _DNS_LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _pod(spec: Spec) -> Object:
    container = {
        "name": "coredns",
        "image": spec.settings.coredns_image,
        "args": ["-conf", "/etc/coredns/Corefile"],
        "ports": [
            {"name": "dns", "containerPort": spec.port, "protocol": "UDP"},
            {"name": "dns-tcp", "containerPort": spec.port, "protocol": "TCP"},
            {"name": "metrics", "containerPort": 9153, "protocol": "TCP"},
        ],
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
        # An image whose binary lacks NET_BIND_SERVICE can then listen on 53 too.
        "securityContext": {"sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": str(PORT)}]},
        "tolerations": [
            {"key": CONTROL_PLANE_ROLE, "operator": "Exists"},
            {"key": "CriticalAddonsOnly", "operator": "Exists"},
            # By default, five minutes would pass before a pod on a lost node is replaced.
            *({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30} for key in LOST_NODE),
        ],
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": apart}]
            }
        },
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": "coredns"}}],
    }


def config_map(files: dict[str, str]) -> Object:
    return _system("v1", "ConfigMap", "coredns", data=files)


def deployment(spec: Spec) -> Object:
    # New pods take up a Corefile at once, and a wrong one then ends none of those that serve.
    content = json.dumps(spec.their_files, sort_keys=True) if spec.their_files else corefile(spec)
    noted = {"kubekeel.cluster/corefile": hashlib.sha256(content.encode()).hexdigest()[:16]}
    if spec.node_servers:
        # A pod gets its node's name servers only when it is made.
        noted["kubekeel.cluster/dns-servers"] = " ".join(spec.node_servers)
    fields = {
        **({"replicas": spec.replicas} if spec.replicas else {}),
        "selector": {"matchLabels": _DNS_LABELS},
        "template": {"metadata": {"labels": _DNS_LABELS, "annotations": noted}, "spec": _pod(spec)},
    }
    return _system("apps/v1", "Deployment", "coredns", spec=fields)


def service(spec: Spec) -> Object:
    ports = [
        {"name": "dns", "port": PORT, "targetPort": spec.port, "protocol": "UDP"},
        {"name": "dns-tcp", "port": PORT, "targetPort": spec.port, "protocol": "TCP"},
        {"name": "metrics", "port": 9153, "targetPort": 9153, "protocol": "TCP"},
    ]
    addresses = spec.settings.dns_ips
    fields: Object = {"selector": _DNS_LABELS, "clusterIP": addresses[0], "ports": ports}
    if len(addresses) > 1:
        fields.update(ipFamilyPolicy="RequireDualStack", clusterIPs=list(addresses))
    return _system("v1", "Service", "kube-dns", spec=fields)


def objects(spec: Spec) -> list[Object]:
    reads = ["list", "watch"]
    rules = [
        {"apiGroups": [""], "resources": ["endpoints", "services", "pods", "namespaces"], "verbs": reads},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": reads},
    ]
    account = {"kind": "ServiceAccount", "name": "coredns", "namespace": "kube-system"}
    return [
        _system("v1", "ServiceAccount", "coredns"),
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": "system:coredns"}, "rules": rules},
        binding("system:coredns", "system:coredns", account),
        config_map({"Corefile": corefile(spec)}),
        deployment(spec),
        service(spec),
    ]
