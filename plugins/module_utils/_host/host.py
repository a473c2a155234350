"""A step is handed a `Host`, and reaches nothing past it."""

from __future__ import annotations

from dataclasses import dataclass, field

from .adoption.kubeadm import Kubeadm
from .clock import Clock
from .etcd.access import EtcdAccess
from .linux.connections import Connections
from .linux.container_store import ContainerStore
from .linux.containers import Containers
from .linux.disk import Disk
from .linux.host_firewall import HostFirewall
from .linux.inspection import Inspection
from .linux.leftover_rules import LeftoverRules
from .linux.packages import Packages
from .linux.pod_guard import PodGuard
from .linux.pod_probes import PodProbes
from .linux.system import System
from .linux.systemd import Systemd
from .linux.wireguard import WireGuard
from .remote.downloads import Downloads
from .remote.helm import Helm
from .remote.kube import Kube
from .remote.network import Network
from .remote.private_api import PrivateApi
from .remote.probes import Probes
from .remote.s3 import S3


@dataclass(frozen=True)
class Host:
    """No adapter needs a library before it is used."""

    clock: Clock = field(default_factory=Clock)
    disk: Disk = field(default_factory=Disk)
    systemd: Systemd = field(default_factory=Systemd)
    system: System = field(default_factory=System)
    packages: Packages = field(default_factory=Packages)
    containers: Containers = field(default_factory=Containers)
    network: Network = field(default_factory=Network)
    etcd: EtcdAccess = field(default_factory=EtcdAccess)
    kube: Kube = field(default_factory=Kube)
    downloads: Downloads = field(default_factory=Downloads)
    s3: S3 = field(default_factory=S3)
    pod_network: PodProbes = field(default_factory=PodProbes)
    inspection: Inspection = field(default_factory=Inspection)
    firewall: HostFirewall = field(default_factory=HostFirewall)
    kubeadm: Kubeadm = field(default_factory=Kubeadm)
    helm: Helm = field(default_factory=Helm)
    leftover_rules: LeftoverRules = field(default_factory=LeftoverRules)
    container_store: ContainerStore = field(default_factory=ContainerStore)
    private_api: PrivateApi = field(default_factory=PrivateApi)
    connections: Connections = field(default_factory=Connections)
    pod_guard: PodGuard = field(default_factory=PodGuard)
    wireguard: WireGuard = field(default_factory=WireGuard)
    probes: Probes = field(default_factory=Probes)
