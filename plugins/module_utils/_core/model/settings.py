"""The settings that are kept: those of one node, and those that the whole cluster shares."""

from __future__ import annotations

import dataclasses
import ipaddress
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .. import formats
from ..components import extra_files
from ..errors import refuse_all
from . import roles

T = TypeVar("T")

YEAR = 365 * 86400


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


# Chosen at founding, for good.
FIXED = {"pod_cidr": "pod CIDR", "service_cidr": "service CIDR", "cluster_domain": "DNS domain", "cni": "pod network"}
_SNAPSHOT_SETTINGS = ("snapshot_interval", "snapshot_retention", "s3_url", "s3_endpoint", "s3_region")
_CONTROL_PLANE_SETTINGS = ("apiserver_args", "controller_manager_args", "scheduler_args", "audit_log", "audit_policy")
# A node's settings that may hold secrets.
PRIVATE = ("http_proxy", "registry_auth", "extra_files")
SHARED = tuple(each.name for each in dataclasses.fields(ClusterSettings))


def overlay(base: T, given: Mapping[str, Any]) -> T:
    """`base` with those of the normalised variables `given` that it has a field for."""
    return formats.build(type(base), {**formats.plain(base), **given}, "A setting")


def for_node(node_roles: Collection[str], given: Mapping[str, Any]) -> NodeSettings:
    """Without the settings of components that the node does not run, so that those never change it."""
    control_plane = roles.CONTROL_PLANE in node_roles
    runs = {
        "etcd_args": roles.ETCD in node_roles,
        "extra_files": True,
        **dict.fromkeys(_CONTROL_PLANE_SETTINGS, control_plane),
        **dict.fromkeys(_SNAPSHOT_SETTINGS, roles.is_server(node_roles)),
    }
    found = overlay(
        NodeSettings(), {key: value for key, value in given.items() if runs.get(key, roles.runs_pods(node_roles))}
    )
    named = found.files_named()
    return dataclasses.replace(
        found, extra_files={name: text for name, text in found.extra_files.items() if name in named}
    )


def private_for(node_roles: Collection[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """The private settings that this node has a use for. Every node downloads through the proxy."""
    own = for_node(node_roles, given)
    found = {"http_proxy": given.get("http_proxy"), "registry_auth": own.registry_auth, "extra_files": own.extra_files}
    return {name: value for name, value in found.items() if value}


def _shown(value: Any) -> str:
    return ", ".join(value) if isinstance(value, (list, tuple)) else str(value)


def disagreements(name: str, settings: ClusterSettings, given: Mapping[str, Any]) -> list[str]:
    """Where `given` contradicts what the cluster called `name` was founded with."""
    held = {"cluster_name": name, **formats.plain(settings)}
    return [
        f"The {label} {_shown(given[key])} differs from the cluster's {_shown(held[key])}, and cannot be changed. "
        f"Set keel_{key} to the cluster's value."
        for key, label in {"cluster_name": "cluster name", **FIXED}.items()
        if key in given and given[key] != held[key]
    ]


def desired(name: str, settings: ClusterSettings, given: Mapping[str, Any], *, whole: bool) -> ClusterSettings:
    """The shared settings after `given`. If it is the `whole` truth, what it leaves out returns to its default."""
    refuse_all(disagreements(name, settings, given))
    # A newer release's default image is a matter for `upgrade`.
    kept = (*FIXED, "coredns_image")
    base = overlay(ClusterSettings(), {key: getattr(settings, key) for key in kept}) if whole else settings
    return overlay(base, given)
