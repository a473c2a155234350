"""What follows from the host's addresses and files."""

from __future__ import annotations

import ipaddress

from ..._core import layout, values
from ..._core.components import hardening
from ..._core.components.node_spec import HostFacts
from ..host import Host

_RESOLVED = "/run/systemd/resolve/resolv.conf"


def local_names(host: Host) -> set[str]:
    addresses = (address.ip for address in host.system.addresses())
    return {"localhost", layout.LOOPBACK, host.system.hostname().lower(), *addresses}


def upstream_resolvers(host: Host, path: str) -> list[str]:
    rows = (line.split() for line in host.disk.read(path).splitlines())
    servers = [row[1] for row in rows if len(row) > 1 and row[0] == "nameserver" and values.is_address(row[1])]
    return [server for server in servers if not ipaddress.ip_address(server).is_loopback]


def resolv_conf(host: Host) -> str:
    """A pod cannot reach a resolver on its node's loopback, such as systemd-resolved's stub."""
    stub = not upstream_resolvers(host, "/etc/resolv.conf") and host.disk.exists(_RESOLVED)
    return _RESOLVED if stub else "/etc/resolv.conf"


def _shielded(host: Host) -> tuple[str, ...]:
    disk = host.disk
    data = (layout.DATA, layout.ETCD_DATA, layout.SNAPSHOTS, layout.ASIDE, layout.LOGS, layout.KUBELET_DATA)
    linked = {str(disk.resolve(path)) for path in (layout.CONFIG, layout.PROGRAMS, *data) if disk.link_target(path)}
    shields = tuple(f"{disk.resolve(path)}/" for path in hardening.SHIELDED) if linked else ()
    return tuple(sorted(path for path in linked if f"{path}/".startswith(shields)))


def _memory_gib(host: Host) -> int:
    kib = host.disk.read("/proc/meminfo").partition("MemTotal:")[2].split()[:1]
    return round(int(kib[0]) / (1 << 20)) if kib else 0


def of(host: Host, ip: str) -> HostFacts:
    return HostFacts(
        host.disk.exists("/run/systemd/container"),
        resolv_conf(host),
        host.system.device_of(ip),
        _shielded(host),
        bool(host.disk.link_target(layout.LOGS)),
        _memory_gib(host),
    )
