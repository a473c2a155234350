"""Finds what an earlier installer left and what an unusual host lacks, and changes nothing."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._core import layout
from ..._core.model.survey import Obstacle
from ..._core.rules import name_servers, obstacles, openings
from ..host import Host
from . import emptied, facts, files, mounts, runtime
from .disk import Disk

_UNITS = ("kubelet", "k3s*", "rke2-*", "k0s*", "snap.microk8s.*", "snap.k8s.*", "crio", "docker", "cri-docker")
_DEVICES = ("cni0", "flannel*", "cilium_*", "vxlan.calico", "kube-ipvs0", "kube-bridge", "weave", "antrea-gw0")
_MODULES = ("overlay", "br_netfilter", "vxlan", "nf_tables", "nf_conntrack")


def _objects(disk: Disk, path: Path) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    with contextlib.suppress(ValueError, RecursionError):
        json.loads(disk.read(path), object_hook=found.append)
    return found


def _adds_to_ours(disk: Disk, path: Path) -> bool:
    """A meta-plugin such as Multus holds our network's configuration, or names that network or its file."""
    named = (each.get(key) for each in _objects(disk, path) for key in ("name", "clusterNetwork", "multusMasterCNI"))
    return any(each in ("kubekeel", layout.CNI_CONFIG, Path(layout.CNI_CONFIG).name) for each in named)


def cni_configs(disk: Disk) -> list[Path]:
    found = sorted(files.matching(disk, layout.CNI_CONFIGS, emptied.CNI_CONFIGS))
    others = (path for path in found if str(path) != layout.CNI_CONFIG and not disk.is_directory(path))
    return [path for path in others if not _adds_to_ours(disk, path)]


def loopback_resolvers(host: Host) -> list[str]:
    """Returns the host's name servers if all of them are on its loopback."""
    listed = [each for path in facts.RESOLV_CONFS for each in facts.resolvers(host, path)]
    return listed if all(map(name_servers.is_local, listed)) else []


def _enabled(disk: Disk, *names: str) -> list[str]:
    patterns = [f"*.wants/{name}.{kind}" for name in names for kind in ("service", "socket")]
    found = [path for path in files.matching(disk, layout.UNITS, patterns) if disk.exists(path)]
    return sorted({path.name for path in found if disk.link_target(Path(layout.UNITS, path.name)) != "/dev/null"})


def _kubelet_state(disk: Disk) -> Iterator[Obstacle]:
    if disk.glob(f"{layout.KUBELET_DATA}/pods", "*-*-*-*-*"):
        yield Obstacle(obstacles.OLD_PODS, f"{layout.KUBELET_DATA}/pods")
    for path in disk.glob(layout.KUBELET_DATA, "*_manager_state"):
        if any(str(each.get("policyName")).lower() == "static" for each in _objects(disk, path)):
            yield Obstacle(obstacles.OLD_POLICY, str(path))


def _network(disk: Disk) -> Iterator[Obstacle]:
    yield from (Obstacle(obstacles.DEVICE, each.name) for each in files.matching(disk, "/sys/class/net", _DEVICES))
    if not disk.exists(f"/sys/class/net/{layout.VXLAN_DEVICE}"):
        rows = [line.split() for table in ("udp", "udp6") for line in disk.read(f"/proc/net/{table}").splitlines()[1:]]
        ports = sorted({int(row[1].rpartition(":")[2], 16) for row in rows})
        yield from (Obstacle(obstacles.UDP_PORT, str(port)) for port in ports)


def _kernel(disk: Disk) -> Iterator[Obstacle]:
    controllers = disk.read("/sys/fs/cgroup/cgroup.controllers").split()
    if controllers and "memory" not in controllers:
        yield Obstacle(obstacles.NO_MEMORY_CGROUP)
    # A container, and a kernel that loads no modules, do not tell what is built in.
    if disk.exists("/proc/modules") and not disk.exists("/run/systemd/container"):
        folder = f"/lib/modules/{disk.read('/proc/sys/kernel/osrelease').strip()}"
        known = (disk.read(f"{folder}/modules.dep") + disk.read(f"{folder}/modules.builtin")).replace("-", "_")
        lacking = [each for each in _MODULES if f"/{each}.ko" not in known and not disk.exists(f"/sys/module/{each}")]
        yield from (Obstacle(obstacles.NO_MODULE, each) for each in lacking)


def _mounts(disk: Disk) -> Iterator[Obstacle]:
    options = {row[1]: row[3].split(",") for row in map(str.split, disk.read("/proc/self/mounts").splitlines())}
    for point in dict.fromkeys(mounts.holding(disk, path) for path in (layout.PROGRAMS, layout.CNI_PLUGINS)):
        if "noexec" in options.get(point, ()):
            yield Obstacle(obstacles.NO_EXEC, point)


def _ipv6(host: Host) -> Iterator[Obstacle]:
    disk = host.disk
    if disk.exists("/proc/sys/net/ipv4") and not disk.exists("/proc/sys/net/ipv6"):
        yield Obstacle(obstacles.IPV6_OFF, "its kernel or the boot option ipv6.disable")
    # New devices, such as ours, start with the `default` switch.
    off = [each for each in ("all", "default") if disk.read(f"/proc/sys/net/ipv6/conf/{each}/disable_ipv6") == "1\n"]
    yield from (Obstacle(obstacles.IPV6_OFF, f"net.ipv6.conf.{each}.disable_ipv6") for each in off[:1])
    if re.search(r"(?mi)^IPV6=\W?no", disk.read("/etc/default/ufw")) and host.firewall.kind() == openings.UFW:
        yield Obstacle(obstacles.UFW_WITHOUT_IPV6)


def of_any_host(host: Host) -> tuple[Obstacle, ...]:
    return *(Obstacle(obstacles.DROP_IN, problem) for problem in runtime.drop_ins(host.disk)[1]), *_ipv6(host)


def of_blank_host(host: Host) -> tuple[Obstacle, ...]:
    disk = host.disk
    return (
        *of_any_host(host),
        *(Obstacle(obstacles.CNI_CONFIG, str(path)) for path in cni_configs(disk)),
        *(Obstacle(obstacles.LOCAL_RESOLVER, each) for each in loopback_resolvers(host)[:1]),
        *(Obstacle(obstacles.RIVAL_UNIT, each) for each in _enabled(disk, *_UNITS)),
        *(Obstacle(obstacles.ETCD_UNIT, each) for each in _enabled(disk, "etcd")),
        *_kubelet_state(disk),
        *_network(disk),
        *_kernel(disk),
        *_mounts(disk),
    )
