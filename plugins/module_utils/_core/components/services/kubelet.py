from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ... import layout, values
from ...layout import LOOPBACK, current
from ...model import roles
from ...model.record import CLIENT, SERVER
from ...model.state import Peer
from ...model.stored_settings import ClusterSettings, NodeSettings
from ...pki.leaf import Leaf, host_names
from .. import configs, flags, hardening, labels_and_taints
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec
from . import containerd, load_balancer

_CONFIG_FILE = "kubelet.json"
_RESOLV_FILE = "resolv.conf"
# Labels below these domains are not a kubelet's to set; `site` puts them on the Node.
_RESERVED_DOMAINS = ("kubernetes.io", "k8s.io")
_KUBELET_DOMAINS = ("node.kubernetes.io", "kubelet.kubernetes.io", "topology.kubernetes.io")


def _within(domain: str, parents: Sequence[str]) -> bool:
    return any(domain == parent or domain.endswith(f".{parent}") for parent in parents)


def _may_set(label: str) -> bool:
    domain = label.rpartition("/")[0]
    if domain == _KUBELET_DOMAINS[2]:
        return label.endswith(("/zone", "/region"))
    return not _within(domain, _RESERVED_DOMAINS) or _within(domain, _KUBELET_DOMAINS[:2])


def chosen_resolv_conf(settings: NodeSettings) -> str | None:
    """Returns the file that takes the place of the host's, if any. Kubelet itself gets a filtered copy of either."""
    by_flag = settings.kubelet_args.get("resolv-conf")
    path = by_flag[-1] if by_flag else settings.kubelet_config.get("resolvConf")
    return (current(_RESOLV_FILE) if settings.dns_servers else None) if path is None else str(path)


def _command(spec: NodeSpec) -> tuple[str, ...]:
    settings = spec.config.settings
    ours = {
        "config": current(_CONFIG_FILE),
        "kubeconfig": current("kubelet.kubeconfig"),
        "hostname-override": spec.node.name,
        "node-ip": ",".join(spec.node.ips),
    }
    labels = [f"{key}={value}" for key, value in sorted(settings.node_labels.items()) if _may_set(key)]
    if labels:
        ours["node-labels"] = ",".join(labels)
    theirs = {name: given for name, given in settings.kubelet_args.items() if name != "resolv-conf"}
    return flags.command(layout.program("kubernetes", spec.config.kubelet_version, "kubelet"), ours, theirs)


def _reserved(spec: NodeSpec) -> dict[str, Any]:
    """etcd and the control plane are no pods, so the scheduler would give their share away."""
    if not spec.node.is_server:
        return {}
    return {"kubeReserved": {"cpu": "250m", "memory": f"{min(spec.facts.memory_gib * 1024 // 4, 4096)}Mi"}}


def _config(spec: NodeSpec) -> str:
    shared, settings = spec.record.settings, spec.config.settings
    ours = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": current("pki/client-ca.crt")},
        },
        # By default a kubelet would let a revoked certificate in for five more minutes.
        "authorization": {"mode": "Webhook", "webhook": {"cacheAuthorizedTTL": "3s"}},
        "tlsCertFile": current("pki/kubelet-serving.crt"),
        "tlsPrivateKeyFile": current("pki/kubelet-serving.key"),
        "cgroupDriver": "systemd",
        "containerRuntimeEndpoint": f"unix://{layout.CONTAINERD_SOCKET}",
        "clusterDNS": shared.dns_ips,
        "clusterDomain": shared.cluster_domain,
        "failSwapOn": False,
        "readOnlyPort": 0,
        "podPidsLimit": 32768,
        "shutdownGracePeriod": "30s",
        "shutdownGracePeriodCriticalPods": "10s",
        **_reserved(spec),
        "tlsCipherSuites": hardening.CIPHERS,
        "registerWithTaints": labels_and_taints.taints_of(spec.node, settings.node_taints),
    }
    # Kubelet refuses the period of critical pods beside a shorter whole, or beside periods by priority.
    if any(name.startswith("shutdownGracePeriod") for name in settings.kubelet_config):
        ours = {name: value for name, value in ours.items() if not name.startswith("shutdownGracePeriod")}
    return configs.as_json({**values.merged(ours, settings.kubelet_config), "resolvConf": layout.POD_RESOLV_CONF})


def _files(spec: NodeSpec, _certificates: Mapping[str, str]) -> dict[str, str]:
    settings, files = spec.config.settings, {_CONFIG_FILE: _config(spec), **configs.kubeconfig(spec, "kubelet")}
    if settings.dns_servers:
        lines = [*(f"nameserver {each}" for each in settings.resolvers), *spec.facts.search_lines]
        files[_RESOLV_FILE] = "".join(f"{line}\n" for line in lines)
    return files


def _unit(spec: NodeSpec) -> Unit:
    return Unit(
        "kubelet",
        _command(spec),
        after=(containerd.COMPONENT.name, load_balancer.COMPONENT.name),
        reads=(*configs.client_files("kubelet"), _CONFIG_FILE, "pki/client-ca.crt", "pki/kubelet-serving.crt"),
        restart_on=(str(spec.record.pod_token_round),),
        directives=hardening.UNPROXIED,
        check=flags.node_package(spec, "before-kubelet"),
    )


def _leaves(node: Peer, _settings: ClusterSettings) -> list[Leaf]:
    user = f"system:node:{node.name}"
    return [
        Leaf("kubelet", CLIENT, user, ("system:nodes",)),
        Leaf("kubelet-serving", SERVER, user, ("system:nodes",), hosts=host_names(node), client=False),
    ]


COMPONENT = Component(
    "kubelet",
    runs_on=roles.runs_pods,
    stage=Stage.AFTER_API,
    unit=_unit,
    health=HealthCheck(url=f"http://{LOOPBACK}:{layout.KUBELET_HEALTH_PORT}/healthz"),
    files=_files,
    leaves=_leaves,
    ports=(layout.KUBELET_PORT, layout.KUBELET_HEALTH_PORT),
    binaries={"kubernetes": ("kubelet",)},
)
