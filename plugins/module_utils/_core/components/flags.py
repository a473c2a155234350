"""The command lines of etcd and the Kubernetes components."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import layout
from ..layout import LOOPBACK, current
from ..pki import leaves
from . import audit, hardening
from .node_spec import NodeSpec

# Labels below these domains are not a kubelet's to set; `site` puts them on the Node.
_RESERVED_DOMAINS = ("kubernetes.io", "k8s.io")
_KUBELET_DOMAINS = ("node.kubernetes.io", "kubelet.kubernetes.io", "topology.kubernetes.io")


def _command(program: str, ours: Mapping[str, object], extra: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    merged = {**{name: (str(value),) for name, value in ours.items()}, **dict(sorted(extra.items()))}
    return (program, *(f"--{name}={value}" for name, words in merged.items() for value in words))


def _kubernetes(plan: NodeSpec, name: str) -> str:
    version = plan.config.kubelet_version if name in ("kubelet", "kube-proxy") else plan.config.versions.kubernetes
    return layout.program("kubernetes", version, name)


def _pair(certificate_flag: str, key_flag: str, leaf: str) -> dict[str, str]:
    return {certificate_flag: current(f"pki/{leaf}.crt"), key_flag: current(f"pki/{leaf}.key")}


def _request_header() -> dict[str, str]:
    return {
        "client-ca-file": current("pki/client-ca.crt"),
        "requestheader-client-ca-file": current("pki/front-proxy-ca.crt"),
        "requestheader-allowed-names": leaves.FRONT_PROXY_USER,
        "requestheader-username-headers": "X-Remote-User",
        "requestheader-group-headers": "X-Remote-Group",
        "requestheader-extra-headers-prefix": "X-Remote-Extra-",
    }


def etcd(plan: NodeSpec) -> tuple[str, ...]:
    node = plan.node
    client_url = layout.url(node.ip, layout.ETCD_PORT)
    ours = {
        "name": node.name,
        "data-dir": layout.ETCD_DATA,
        "listen-client-urls": f"{layout.url(LOOPBACK, layout.ETCD_PORT)},{client_url}",
        "advertise-client-urls": client_url,
        "listen-peer-urls": node.peer_url,
        "initial-advertise-peer-urls": node.peer_url,
        "listen-metrics-urls": f"http://{LOOPBACK}:{layout.ETCD_METRICS_PORT}",
        "client-cert-auth": "true",
        "trusted-ca-file": current("pki/etcd-ca.crt"),
        **_pair("cert-file", "key-file", "etcd"),
        "peer-client-cert-auth": "true",
        "peer-trusted-ca-file": current("pki/etcd-ca.crt"),
        **_pair("peer-cert-file", "peer-key-file", "etcd"),
        "cipher-suites": ",".join(hardening.CIPHERS),
        "snapshot-count": 10000,
    }
    return _command(layout.program("etcd", plan.config.versions.etcd, "etcd"), ours, plan.config.settings.etcd_args)


def apiserver(plan: NodeSpec) -> tuple[str, ...]:
    shared = plan.record.settings
    ours = {
        "advertise-address": plan.node.ip,
        "secure-port": layout.API_PORT,
        "etcd-servers": layout.url(LOOPBACK, layout.ETCD_PORT if plan.node.has_etcd else layout.ETCD_BALANCER_PORT),
        "etcd-cafile": current("pki/etcd-server-ca.crt"),
        **_pair("etcd-certfile", "etcd-keyfile", "etcd-client"),
        **_pair("tls-cert-file", "tls-private-key-file", "apiserver"),
        **_request_header(),
        **_pair("proxy-client-cert-file", "proxy-client-key-file", "front-proxy-client"),
        **_pair("kubelet-client-certificate", "kubelet-client-key", "apiserver-kubelet-client"),
        "kubelet-certificate-authority": current("pki/server-ca.crt"),
        "kubelet-preferred-address-types": "InternalIP",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "allow-privileged": "true",
        "enable-aggregator-routing": "true",
        "encryption-provider-config": current("encryption.json"),
        "service-account-issuer": f"https://kubernetes.default.svc.{shared.cluster_domain}",
        "service-account-key-file": current("pki/service-account.pub"),
        "service-account-signing-key-file": current("pki/service-account.key"),
        "service-cluster-ip-range": ",".join(shared.service_cidr),
        "profiling": "false",
        "tls-cipher-suites": ",".join(hardening.CIPHERS),
        **(audit.FLAGS if plan.config.settings.audit_log else {}),
        # Long enough for every load balancer to see /readyz fail. Open watches would then hold it for a minute.
        "shutdown-delay-duration": "2s",
        "shutdown-watch-termination-grace-period": "1s",
    }
    return _command(_kubernetes(plan, "kube-apiserver"), ours, plan.config.settings.apiserver_args)


def _controller(leaf: str) -> dict[str, object]:
    kubeconfig = current(f"{leaf}.kubeconfig")
    return {
        "kubeconfig": kubeconfig,
        "authentication-kubeconfig": kubeconfig,
        "authorization-kubeconfig": kubeconfig,
        # With its CAs on disk it starts before any API server is up.
        "authentication-skip-lookup": "true",
        **_request_header(),
        "bind-address": LOOPBACK,
        "profiling": "false",
    }


def controller_manager(plan: NodeSpec) -> tuple[str, ...]:
    shared = plan.record.settings
    ours = {
        **_controller("controller-manager"),
        "cluster-name": plan.record.name,
        "allocate-node-cidrs": "true",
        "cluster-cidr": ",".join(shared.pod_cidr),
        "service-cluster-ip-range": ",".join(shared.service_cidr),
        "root-ca-file": current("pki/server-ca.crt"),
        "service-account-private-key-file": current("pki/service-account.key"),
        "use-service-account-credentials": "true",
        "terminated-pod-gc-threshold": 12500,
    }
    signers = {
        "kube-apiserver-client": "client-signer",
        "kubelet-client": "client-signer",
        "kubelet-serving": "server-signer",
        "legacy-unknown": "server-signer",
    }
    for signer, files in signers.items():
        ours.update(_pair(f"cluster-signing-{signer}-cert-file", f"cluster-signing-{signer}-key-file", files))
    return _command(_kubernetes(plan, "kube-controller-manager"), ours, plan.config.settings.controller_manager_args)


def scheduler(plan: NodeSpec) -> tuple[str, ...]:
    return _command(_kubernetes(plan, "kube-scheduler"), _controller("scheduler"), plan.config.settings.scheduler_args)


def _within(domain: str, parents: Sequence[str]) -> bool:
    return any(domain == parent or domain.endswith(f".{parent}") for parent in parents)


def kubelet_may_set(label: str) -> bool:
    domain = label.rpartition("/")[0]
    if domain == _KUBELET_DOMAINS[2]:
        return label.endswith(("/zone", "/region"))
    return not _within(domain, _RESERVED_DOMAINS) or _within(domain, _KUBELET_DOMAINS[:2])


def kubelet(plan: NodeSpec) -> tuple[str, ...]:
    settings = plan.config.settings
    ours = {
        "config": current("kubelet.json"),
        "kubeconfig": current("kubelet.kubeconfig"),
        "hostname-override": plan.node.name,
        "node-ip": plan.node.ip,
    }
    labels = [f"{key}={value}" for key, value in sorted(settings.node_labels.items()) if kubelet_may_set(key)]
    if labels:
        ours["node-labels"] = ",".join(labels)
    return _command(_kubernetes(plan, "kubelet"), ours, settings.kubelet_args)


def kube_proxy(plan: NodeSpec) -> tuple[str, ...]:
    """Flags rather than a file, beside which kube-proxy would ignore an operator's flags."""
    ours = {
        "kubeconfig": current("kube-proxy.kubeconfig"),
        "hostname-override": plan.node.name,
        "bind-address": plan.node.ip,
        "proxy-mode": "nftables",
        "nodeport-addresses": "0.0.0.0/0",
        "cluster-cidr": ",".join(plan.record.settings.pod_cidr),
    }
    if plan.facts.in_container:
        # The size of the connection table belongs to the container's host.
        ours["conntrack-max-per-core"] = "0"
    return _command(_kubernetes(plan, "kube-proxy"), ours, plan.config.settings.kube_proxy_args)
