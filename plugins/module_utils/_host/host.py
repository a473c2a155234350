"""A step is handed a `Host`, and reaches nothing past it."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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


def _adapter(module: str, name: str) -> Any:
    return functools.cached_property(lambda _host: getattr(importlib.import_module(module, __package__), name)())


class Host:
    """An adapter is imported when it is first used, since most starts of the node package use only a few."""

    clock: Clock = _adapter(".clock", "Clock")
    disk: Disk = _adapter(".linux.disk", "Disk")
    systemd: Systemd = _adapter(".linux.systemd", "Systemd")
    system: System = _adapter(".linux.system", "System")
    packages: Packages = _adapter(".linux.packages", "Packages")
    containers: Containers = _adapter(".linux.containers", "Containers")
    network: Network = _adapter(".remote.network", "Network")
    etcd: EtcdAccess = _adapter(".etcd.access", "EtcdAccess")
    kube: Kube = _adapter(".remote.kube", "Kube")
    downloads: Downloads = _adapter(".remote.downloads", "Downloads")
    s3: S3 = _adapter(".remote.s3", "S3")
    pod_network: PodProbes = _adapter(".linux.pod_probes", "PodProbes")
    inspection: Inspection = _adapter(".linux.inspection", "Inspection")
    firewall: HostFirewall = _adapter(".linux.host_firewall", "HostFirewall")
    kubeadm: Kubeadm = _adapter(".adoption.kubeadm", "Kubeadm")
    helm: Helm = _adapter(".remote.helm", "Helm")
    leftover_rules: LeftoverRules = _adapter(".linux.leftover_rules", "LeftoverRules")
    container_store: ContainerStore = _adapter(".linux.container_store", "ContainerStore")
    private_api: PrivateApi = _adapter(".remote.private_api", "PrivateApi")
    connections: Connections = _adapter(".linux.connections", "Connections")
    pod_guard: PodGuard = _adapter(".linux.pod_guard", "PodGuard")
    wireguard: WireGuard = _adapter(".linux.wireguard", "WireGuard")
    probes: Probes = _adapter(".remote.probes", "Probes")

    def __init__(self, **adapters: object) -> None:
        vars(self).update(adapters)
