"""Other installers' variables have no effect here, and must not be passed over in silence."""

from __future__ import annotations

from collections.abc import Collection, Iterable

# These settings cannot be changed once there is a cluster.
_FIXED = {
    "pod_cidr": "kube_pods_subnet kube_pods_subnet_ipv6 cluster_cidr CLUSTER_CIDR rke2_cluster_cidr",
    "service_cidr": "kube_service_addresses kube_service_addresses_ipv6 service_cidr SERVICE_CIDR rke2_service_cidr",
    "cni": "kube_network_plugin CLUSTER_NETWORK rke2_cni",
    "cluster_domain": "dns_domain CLUSTER_DNS_DOMAIN",
}
_OTHERS = {
    "api_endpoint": "api_endpoint loadbalancer_apiserver apiserver_loadbalancer_domain_name",
    "api_vip": "kube_vip_address",
    "addons": "metrics_server_enabled local_path_provisioner_enabled ingress_nginx_enabled metallb_enabled",
    "apiserver_args": "kube_kubeadm_apiserver_extra_args extra_server_args server_config_yaml",
    "artifacts_dir": "airgap_dir",
    "audit_log": "kubernetes_audit",
    "audit_policy": "audit_policy_custom_rules",
    "cluster_name": "cluster_name cluster_context",
    "containerd_version": "containerd_version",
    "controller_manager_args": "kube_kubeadm_controller_extra_args",
    "dns_replicas": "dns_min_replicas",
    "dns_servers": "upstream_dns_servers",
    "dns_stub_zones": "coredns_external_zones",
    "etcd_version": "etcd_version",
    "helm_version": "helm_enabled helm_version",
    "http_proxy": "http_proxy https_proxy",
    "kube_proxy": "kube_proxy_remove",
    "kube_proxy_args": "kube_proxy_mode",
    "kubelet_args": "kubelet_custom_flags extra_agent_args agent_config_yaml",
    "kubelet_config": "kubelet_config_extra_args kubelet_max_pods system_reserved kube_reserved",
    "kubernetes_version": "kube_version k3s_version",
    "manifests": "extra_manifests",
    "mirror": "files_repo",
    "no_proxy": "no_proxy additional_no_proxy",
    "node_ip": "ip6 access_ip",
    "node_labels": "node_labels",
    "node_name": "kube_override_hostname",
    "node_taints": "node_taints",
    "open_firewall": "manage_firewall",
    "registry_auth": "containerd_registry_auth",
    "registry_mirrors": "containerd_registries_mirrors registries_config_yaml",
    "runc_version": "runc_version",
    "scheduler_args": "kube_kubeadm_scheduler_extra_args",
    "tls_sans": "supplementary_addresses_in_ssl_keys",
    "token": "token",
}
OURS = {theirs: ours for ours, names in {**_FIXED, **_OTHERS}.items() for theirs in names.split()}
# These variables have no equivalent.
_NAMES = (
    *("container_manager", "cloud_provider", "dns_mode", "enable_nodelocaldns"),
    *("api_port", "extra_install_envs", "extra_service_envs", "systemd_dir", "user_kubectl"),
)
_PREFIXES = (
    *("kube_", "kubeadm_", "kubeconfig_", "kubelet_", "k3s_", "rke2_", "etcd_", "containerd_", "coredns_"),
    *("nodelocaldns_", "calico_", "cilium_", "flannel_", "metallb_"),
)


def is_foreign(name: str) -> bool:
    return name in OURS or name in _NAMES or name.startswith(_PREFIXES)


def unmatched(names: Iterable[str], ours: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(name for name in names if is_foreign(name) and OURS.get(name) not in ours))


def _message(name: str) -> str:
    return f"{name} belongs to another installer and has no effect here. Set keel_{OURS[name]}, or remove {name}."


def founding_problems(names: Iterable[str]) -> list[str]:
    return [_message(name) for name in names if OURS.get(name) in _FIXED]


def warnings(names: Collection[str]) -> list[str]:
    rest = ", ".join(name for name in names if name not in OURS)
    without = [f"These look like another installer's variables, and have no effect here: {rest}."] if rest else []
    return [*(_message(name) for name in names if name in OURS), *without]
