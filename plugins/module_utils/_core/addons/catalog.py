"""Says which charts the add-ons are, and with which values."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from .. import releases, values
from ..inputs import addons
from ..inputs.addons import INGRESS, LOAD_BALANCER, METRICS, STORAGE
from ..inputs.charts import Chart
from ..model.stored_settings import ClusterSettings
from ..rules.evictions import SAFE_TO_EVICT

VOLUMES = "/var/lib/local-path-provisioner"
OTHER_NODES = "DEFAULT_PATH_FOR_NON_LISTED_NODES"
NAME_LABEL = "app.kubernetes.io/name"
# MetalLB's speakers learn here which of them is alive.
MEMBERLIST_PORT = 7946
# Traefik's pods listen on these for the nodes' 80 and 443.
INGRESS_POD_PORTS = (8000, 8443)
_CRITICAL = "system-cluster-critical"
# Kubernetes would leave a pod on a dead node for five minutes.
_MOVES_SOON = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
    for state in ("not-ready", "unreachable")
]

RELEASES = {
    STORAGE: Chart(
        "local-path-provisioner",
        "oci://ghcr.io/rancher/local-path-provisioner/charts/local-path-provisioner",
        namespace="local-path-storage",
    ),
    METRICS: Chart(
        "metrics-server", "metrics-server", "https://kubernetes-sigs.github.io/metrics-server", namespace="kube-system"
    ),
    LOAD_BALANCER: Chart("metallb", "metallb", "https://metallb.github.io/metallb", namespace="metallb-system"),
    INGRESS: Chart("traefik", "traefik", "https://traefik.github.io/charts", namespace="traefik"),
}


def chosen(shared: ClusterSettings) -> tuple[str, ...]:
    """`all` has a load balancer only if there are addresses for it."""
    if addons.ALL not in shared.addons:
        return tuple(name for name in addons.NAMES if name in shared.addons)
    has_balancer = bool(shared.load_balancer_addresses) or LOAD_BALANCER in shared.addons
    return tuple(name for name in addons.NAMES if has_balancer or name != LOAD_BALANCER)


def _storage(is_default: bool) -> dict[str, Any]:
    return {
        "storageClass": {"name": "local-path", "defaultClass": is_default},
        "nodePathMap": [{"node": OTHER_NODES, "paths": [VOLUMES]}],
        "helperImage": {"repository": "docker.io/library/busybox", "tag": releases.BUSYBOX},
        # The helper has no controller, and would hold up a drain.
        "configmap": {"helperPod": {"annotations": {SAFE_TO_EVICT: "true"}}},
        "tolerations": _MOVES_SOON,
        "priorityClassName": _CRITICAL,
    }


def _metrics() -> dict[str, Any]:
    sibling = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": selector(METRICS)}}
    apart = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": sibling}]}
    return {
        # While its API does not answer, no namespace can be deleted.
        "replicas": 2,
        "tolerations": _MOVES_SOON,
        "affinity": {"podAntiAffinity": apart},
        "podAnnotations": {SAFE_TO_EVICT: "true"},
        # The API server trusts this one certificate, which the chart makes once and nothing would renew.
        "tls": {"type": "helm", "helm": {"certDurationDays": 36500}},
        "apiService": {"insecureSkipTLSVerify": False},
        "readinessProbe": {"initialDelaySeconds": 5, "periodSeconds": 5, "failureThreshold": 6},
    }


def _load_balancer() -> dict[str, Any]:
    return {
        # Only BGP needs FRR.
        "frrk8s": {"enabled": False},
        "controller": {"priorityClassName": _CRITICAL, "tolerations": _MOVES_SOON},
        "speaker": {"frr": {"enabled": False}, "priorityClassName": "system-node-critical"},
    }


def _ingress(is_default: bool, has_balancer: bool) -> dict[str, Any]:
    # With the policy Local, Traefik sees its clients' addresses.
    balanced = {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "allocateLoadBalancerNodePorts": False}
    return {
        "global": {"checkNewVersion": False, "sendAnonymousUsage": False},
        "deployment": {"kind": "DaemonSet"},
        # A new pod cannot have the ports while the old one does.
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}},
        "ports": {"web": {"hostPort": 80}, "websecure": {"hostPort": 443}},
        "service": {
            "spec": {"ipFamilyPolicy": "PreferDualStack", **(balanced if has_balancer else {"type": "ClusterIP"})}
        },
        "ingressClass": {"name": "traefik", "isDefaultClass": is_default},
        "priorityClassName": _CRITICAL,
    }


def selector(name: str) -> dict[str, str]:
    return {NAME_LABEL: RELEASES[name].name}


def setting(chart: Chart, path: str, default: Any = None) -> Any:
    found: Any = chart.values
    for key in path.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return default if found is None else found


@dataclass(frozen=True)
class Choice:
    """Holds all that decides the add-ons' charts."""

    names: tuple[str, ...]
    kubernetes: str
    # The cluster has another default class than that of these add-ons.
    not_default: Collection[str] = ()

    def chart(self, name: str, theirs: Mapping[str, Any]) -> Chart:
        is_default = name not in self.not_default
        ours = {
            STORAGE: _storage(is_default),
            METRICS: _metrics(),
            LOAD_BALANCER: _load_balancer(),
            INGRESS: _ingress(is_default, LOAD_BALANCER in self.names),
        }[name]
        if name == INGRESS:
            ours = _fitted_to_service(ours, theirs)
        version = releases.of(self.kubernetes).addons[name]
        return replace(RELEASES[name], version=version, values=values.merged(ours, theirs))


def _fitted_to_service(ours: dict[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    """The API refuses a load balancer's fields in a Service of another type."""
    if setting(Chart("", values=dict(theirs)), "service.spec.type", "LoadBalancer") == "LoadBalancer":
        return ours
    return {**ours, "service": {"spec": {"ipFamilyPolicy": "PreferDualStack"}}}


def volume_paths(chart: Chart) -> list[str]:
    on_nodes = [path for each in setting(chart, "nodePathMap", []) for path in each.get("paths") or ()]
    return list(dict.fromkeys(filter(None, (*on_nodes, setting(chart, "sharedFileSystemPath")))))


def unrendered_images(name: str, chart: Chart) -> list[str]:
    """The provisioner's helper pod stands in a ConfigMap, where no search for containers finds it."""
    if name != STORAGE:
        return []
    parts = (setting(chart, "privateRegistry.registryUrl"), setting(chart, "helperImage.repository"))
    return [f"{'/'.join(filter(None, parts))}:{setting(chart, 'helperImage.tag')}"]
