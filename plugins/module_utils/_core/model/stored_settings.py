"""These are released formats, so each field is spelt out. A test tells which line a new variable needs here."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import formats, ips, releases
from ..components import extra_files
from ..inputs import table
from ..inputs.parsers import PACKAGE
from ..inputs.variable import Scope, Secrecy

PRIVATE = table.names(Scope.NODE, secrecy=Secrecy.PRIVATE)
RUNTIME = ("containerd_version", "runc_version")
IN_NODE_CONFIG_2 = {formats.SINCE: {"node-config": 2}}
IN_NODE_CONFIG_3 = {formats.SINCE: {"node-config": 3}}
IN_RECORD_2 = {formats.SINCE: {"record": 2, "answer": 2}}
# An earlier agent has no use for these fields, and would renew no certificate if they raised the answer's format.
IN_RECORD_3 = {formats.SINCE: {"record": 3, "answer": 1}}


def runtime_of(variables: Mapping[str, Any]) -> dict[str, str]:
    if (variables.get("containerd_version") or PACKAGE) == PACKAGE:
        return {}
    return dict(zip(RUNTIME, (variables["containerd_version"], variables.get("runc_version") or releases.RUNC)))


@dataclass(frozen=True)
class Versions:
    kubernetes: str = table.default("kubernetes_version")
    etcd: str = table.default("etcd_version")

    @classmethod
    def chosen(cls, variables: Mapping[str, Any]) -> Versions:
        """A new cluster gets the stated versions, or else the default one and the etcd that goes with it."""
        kubernetes = variables.get("kubernetes_version") or releases.DEFAULT.kubernetes
        return cls(kubernetes, variables.get("etcd_version") or releases.of(kubernetes).etcd)

    def overridden(self, variables: Mapping[str, Any]) -> Versions:
        return Versions(variables.get("kubernetes_version", self.kubernetes), variables.get("etcd_version", self.etcd))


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
    pause_image: str = table.default("pause_image")
    # An interval of 0 takes no snapshots.
    snapshot_interval: int = table.default("snapshot_interval")
    snapshot_retention: int = table.default("snapshot_retention")
    s3_url: str = ""
    s3_endpoint: str = ""
    s3_region: str = table.default("s3_region")
    audit_log: bool = table.default("audit_log")
    audit_policy: str = ""
    registry_mirrors: dict[str, tuple[str, ...]] = field(default_factory=dict)
    registry_cas: dict[str, str] = field(default_factory=dict)
    no_proxy: tuple[str, ...] = ()
    http_proxy: str = field(default="", repr=False)
    registry_auth: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)
    extra_files: dict[str, str] = field(default_factory=dict, repr=False)
    # An empty version means the distribution's.
    containerd_version: str = field(default="", metadata=IN_NODE_CONFIG_2)
    runc_version: str = field(default="", metadata=IN_NODE_CONFIG_2)
    containerd_config: dict[str, Any] = field(default_factory=dict, repr=False, metadata=IN_NODE_CONFIG_2)
    dns_servers: tuple[str, ...] = field(default=(), metadata=IN_NODE_CONFIG_2)
    open_firewall: bool = field(default=table.default("open_firewall"), metadata=IN_NODE_CONFIG_2)
    s3_ca: str = field(default="", metadata=IN_NODE_CONFIG_3)
    node_ephemeral: bool = field(default=table.default("node_ephemeral"), metadata=IN_NODE_CONFIG_3)

    @property
    def runtime(self) -> dict[str, str]:
        return runtime_of(vars(self))

    @property
    def resolvers(self) -> tuple[str, ...]:
        return tuple(each for each in self.dns_servers if each != "none")

    def files_named(self) -> list[str]:
        """Returns the extra files that the settings name, whether or not `extra_files` has them."""
        flags = [getattr(self, each.name) for each in dataclasses.fields(self) if each.name.endswith("_args")]
        return extra_files.named_by([repr(flags), repr(self.kubelet_config)], self.extra_files)


@dataclass(frozen=True)
class ClusterSettings:
    pod_cidr: tuple[str, ...] = tuple(table.default("pod_cidr"))
    service_cidr: tuple[str, ...] = tuple(table.default("service_cidr"))
    cluster_domain: str = table.default("cluster_domain")
    cni: str = table.default("cni")
    kube_proxy: bool = table.default("kube_proxy")
    api_endpoint: str = ""
    api_vip: str = ""
    tls_sans: tuple[str, ...] = ()
    cert_lifetime: int = table.default("cert_lifetime")
    coredns_image: str = table.default("coredns_image")
    vxlan_port: int = field(default=table.default("vxlan_port"), metadata=IN_RECORD_2)
    dns_upstreams: tuple[str, ...] = field(default=(), metadata=IN_RECORD_2)
    dns_stub_zones: dict[str, tuple[str, ...]] = field(default_factory=dict, metadata=IN_RECORD_2)
    # A count of 0 leaves the replicas to whoever has set them.
    dns_replicas: int = field(default=0, metadata=IN_RECORD_2)
    monitoring: bool = field(default=table.default("monitoring"), metadata=IN_RECORD_2)
    pod_access_from: tuple[str, ...] = field(default=(), metadata=IN_RECORD_3)
    pod_encryption: bool = field(default=table.default("pod_encryption"), metadata=IN_RECORD_3)
    wireguard_port: int = field(default=table.default("wireguard_port"), metadata=IN_RECORD_3)
    ephemeral_timeout: int = field(default=table.default("ephemeral_timeout"), metadata=IN_RECORD_3)
    addons: tuple[str, ...] = field(default=(), metadata=IN_RECORD_3)
    load_balancer_addresses: tuple[str, ...] = field(default=(), metadata=IN_RECORD_3)

    @property
    def families(self) -> tuple[int, ...]:
        """The first family is that of the Service kubernetes, and of every Service that asks for none."""
        return tuple(map(ips.family, self.service_cidr))

    @property
    def api_service_ip(self) -> str:
        return ips.nth(self.service_cidr[0], 1)

    @property
    def dns_ips(self) -> tuple[str, ...]:
        return tuple(ips.nth(cidr, 10) for cidr in self.service_cidr)
