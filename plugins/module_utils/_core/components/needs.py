"""What a node needs from its host: packages, binaries and free ports."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from .. import layout
from ..model import roles
from ..model.settings import Versions

SYSTEMS = ("debian 12", "debian 13", "ubuntu 24.04")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}

_EVERYWHERE = ("ca-certificates", "haproxy", "iproute2", "python3-cryptography", "python3-jinja2", "python3-yaml")
_SERVERS = ("python3-aiohttp", "python3-etcd3")
_PODS = ("conntrack", "containerd", "containernetworking-plugins", "nftables", "runc")
_S3 = ("python3-boto3",)
EVERY_PACKAGE = (*_EVERYWHERE, *_SERVERS, "keepalived", *_PODS, *_S3)


@dataclass(frozen=True)
class Binary:
    product: str
    version: str
    name: str

    @property
    def path(self) -> str:
        return layout.program(self.product, self.version, self.name)


@dataclass(frozen=True)
class Upload:
    """A file from the controller, in a temporary place on the host."""

    source: str
    sha256: str


@dataclass(frozen=True)
class Shipment:
    # The path of this release's node package.
    package: str
    # By the path that each is to have.
    uploads: dict[str, Upload]


def packages(node_roles: Collection[str], given: Mapping[str, Any]) -> tuple[str, ...]:
    uses_s3 = "s3_url" in given or given.get("snapshot", "").startswith("s3://")
    return (
        *(_S3 if uses_s3 and roles.is_server(node_roles) else ()),
        *_EVERYWHERE,
        *(_SERVERS if roles.is_server(node_roles) else ()),
        *(("keepalived",) if roles.CONTROL_PLANE in node_roles else ()),
        *(_PODS if roles.runs_pods(node_roles) else ()),
    )


def binaries(node_roles: Collection[str], versions: Versions) -> list[Binary]:
    names = ["kubectl"] if roles.is_server(node_roles) else []
    if roles.CONTROL_PLANE in node_roles:
        names += ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
    if roles.runs_pods(node_roles):
        names += ["kubelet", "kube-proxy"]
    etcd = ("etcd", "etcdctl", "etcdutl") if roles.ETCD in node_roles else ()
    return [
        *(Binary("kubernetes", versions.kubernetes, name) for name in names),
        *(Binary("etcd", versions.etcd, name) for name in etcd),
    ]


def lacking(node_roles: Collection[str], versions: Versions, programs: Collection[str]) -> list[Binary]:
    """`programs` are the paths that the survey found."""
    return [each for each in binaries(node_roles, versions) if each.path not in programs]


def ports(node_roles: Collection[str]) -> set[int]:
    found = {layout.API_BALANCER_PORT}
    if roles.is_server(node_roles):
        found |= {layout.JOIN_PORT, layout.ETCD_BALANCER_PORT}
    if roles.ETCD in node_roles:
        found |= {layout.ETCD_PORT, layout.ETCD_PEER_PORT, layout.ETCD_METRICS_PORT}
    if roles.CONTROL_PLANE in node_roles:
        found |= {layout.API_PORT, layout.CONTROLLER_MANAGER_PORT, layout.SCHEDULER_PORT}
    if roles.runs_pods(node_roles):
        found |= {layout.KUBELET_PORT, layout.KUBELET_HEALTH_PORT, layout.PROXY_METRICS_PORT, layout.PROXY_HEALTH_PORT}
    return found
