"""The settings that are kept: those of one node, and those that the whole cluster shares."""

from __future__ import annotations

import dataclasses
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..components import extra_files

YEAR = 365 * 86400
# A node's settings that may hold secrets.
PRIVATE = ("http_proxy", "registry_auth", "extra_files")


@dataclass(frozen=True)
class Versions:
    kubernetes: str = "1.34.3"
    # Earlier 3.5 releases store a learner's promotion in a way that blocks the upgrade to 3.6.
    etcd: str = "3.5.26"

    def overridden(self, given: Mapping[str, Any]) -> Versions:
        return Versions(given.get("kubernetes_version", self.kubernetes), given.get("etcd_version", self.etcd))


@dataclass(frozen=True)
class NodeSettings:
    node_labels: dict[str, str] = field(default_factory=dict)
    node_taints: tuple[str, ...] = ()
    etcd_args: dict[str, tuple[str, ...]] = field(default_factory=dict)
    apiserver_args: dict[str, tuple[str, ...]] = field(default_factory=dict)
    controller_manager_args: dict[str, tuple[str, ...]] = field(default_factory=dict)
    scheduler_args: dict[str, tuple[str, ...]] = field(default_factory=dict)
    kubelet_args: dict[str, tuple[str, ...]] = field(default_factory=dict)
    kube_proxy_args: dict[str, tuple[str, ...]] = field(default_factory=dict)
    kubelet_config: dict[str, Any] = field(default_factory=dict)
    pause_image: str = "registry.k8s.io/pause:3.10.1"
    # 0 takes none.
    snapshot_interval: int = 6 * 3600
    snapshot_retention: int = 12
    s3_url: str = ""
    s3_endpoint: str = ""
    s3_region: str = "us-east-1"
    audit_log: bool = True
    # Empty for the default one.
    audit_policy: str = ""
    registry_mirrors: dict[str, tuple[str, ...]] = field(default_factory=dict)
    registry_cas: dict[str, str] = field(default_factory=dict)
    no_proxy: tuple[str, ...] = ()
    http_proxy: str = field(default="", repr=False)
    registry_auth: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    extra_files: dict[str, str] = field(default_factory=dict, repr=False)

    def files_named(self) -> list[str]:
        """The extra files that its components are told to read, whether or not they are given."""
        told = [getattr(self, each.name) for each in dataclasses.fields(self) if each.name.endswith("_args")]
        return extra_files.named_by([repr(told), repr(self.kubelet_config)], self.extra_files)


@dataclass(frozen=True)
class ClusterSettings:
    pod_cidr: tuple[str, ...] = ("10.42.0.0/16",)
    service_cidr: tuple[str, ...] = ("10.43.0.0/16",)
    cluster_domain: str = "cluster.local"
    cni: str = "builtin"
    kube_proxy: bool = True
    api_endpoint: str = ""
    api_vip: str = ""
    tls_sans: tuple[str, ...] = ()
    cert_lifetime: int = YEAR
    coredns_image: str = "registry.k8s.io/coredns/coredns:v1.12.1"

    @property
    def api_service_ip(self) -> str:
        return str(ipaddress.ip_network(self.service_cidr[0])[1])

    @property
    def dns_ip(self) -> str:
        return str(ipaddress.ip_network(self.service_cidr[0])[10])
