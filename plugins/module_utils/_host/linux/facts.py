from __future__ import annotations

import re

from ..._core import layout, values
from ..._core.components import hardening
from ..._core.components.node_spec import HostFacts
from ..._core.distributions.contents import RUNTIME_FOLDERS
from ..host import Host

_RESOLV_CONF = "/etc/resolv.conf"
# A pod cannot reach its node's loopback, so the usual local resolvers' server lists follow.
RESOLV_CONFS = (
    _RESOLV_CONF,
    "/run/systemd/resolve/resolv.conf",
    "/run/NetworkManager/no-stub-resolv.conf",
    "/run/dnsmasq/resolv.conf",
)


def local_names(host: Host) -> set[str]:
    addresses = (address.ip for address in host.system.addresses())
    return {"localhost", layout.LOOPBACK, host.system.hostname().lower(), *addresses}


def lines(host: Host, path: str, *keywords: str) -> list[str]:
    rows = (line.split() for line in host.disk.read_file(path).removeprefix("\ufeff").splitlines()) if path else ()
    return [" ".join(row) for row in rows if len(row) > 1 and row[0] in keywords]


def resolvers(host: Host, path: str) -> list[str]:
    words = (re.split("[ #;]", line)[1] for line in lines(host, path, "nameserver"))
    return [word for word in words if values.is_address(word)]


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
        host.system.device_of(ip),
        _shielded(host),
        bool(host.disk.link_target(layout.LOGS)),
        _memory_gib(host),
        tuple(lines(host, _RESOLV_CONF, "search", "domain")),
        next((each for each in RUNTIME_FOLDERS if host.disk.exists(f"{each}/containerd")), RUNTIME_FOLDERS[0]),
    )
