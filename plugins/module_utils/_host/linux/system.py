"""Facts about the host, read with the standard library alone."""

from __future__ import annotations

import contextlib
import ipaddress
import os
import shlex
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

from ..._core import layout
from ..._core.model.survey import Address, Listener, Route
from .disk import Disk

_OWN_DEVICES = ("lo", layout.VXLAN_DEVICE, layout.BRIDGE_DEVICE)
_RUNTIMES = ("k3s", "k3s-server", "k3s-agent", "rke2", "k0s", "kubelet", "kubelite", "dockerd", "containerd")
_RTM_NEWADDR, _RTM_GETADDR, _DUMP_REQUEST, _IFA_LOCAL, _SCOPE_GLOBAL = 20, 22, 0x301, 2, 0
_LISTEN = "0A"


def _parts(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    """Netlink messages and their attributes both start with a length and a type."""
    while len(data) >= struct.calcsize(header):
        length, kind = struct.unpack_from(header, data)
        yield kind, data[struct.calcsize(header) : length]
        data = data[(max(length, 4) + 3) & ~3 :]


def _processes() -> Iterator[tuple[Path, str]]:
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit():
            yield entry, Disk().read(entry / "comm").strip()


def all_routes() -> tuple[Route, ...]:
    def dotted(word: str) -> str:
        return socket.inet_ntoa(struct.pack("=I", int(word, 16)))

    rows = [line.split() for line in Disk().read("/proc/net/route").splitlines()[1:]]
    return tuple(
        Route(
            str(ipaddress.ip_network(f"{dotted(row[1])}/{dotted(row[7])}")),
            row[0],
            dotted(row[2]) if int(row[2], 16) else "",
        )
        for row in sorted(rows, key=lambda row: int(row[6]))
    )


class System:
    def hostname(self) -> str:
        return socket.gethostname()

    def architecture(self) -> str:
        return os.uname().machine

    def name(self) -> str:
        lines = (line.partition("=") for line in Disk().read("/etc/os-release").splitlines())
        fields = {key: "".join(shlex.split(value)) for key, _, value in lines if key in ("ID", "VERSION_ID")}
        return f"{fields.get('ID', os.uname().sysname)} {fields.get('VERSION_ID', '')}".strip()

    def machine(self) -> str:
        """Tells running machines apart, even clones that share a machine id."""
        return f"{Disk().read('/proc/sys/kernel/random/boot_id').strip()}/{os.stat('/proc/self/ns/net').st_ino}"

    def addresses(self) -> tuple[Address, ...]:
        """Asked of the kernel, since a bare host has no `ip` command."""
        found: list[Address] = []
        with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
            kernel.send(struct.pack("IHHIIB7x", 24, _RTM_GETADDR, _DUMP_REQUEST, 1, 0, socket.AF_INET))
            while True:
                for kind, body in _parts(kernel.recv(1 << 16), "IH10x"):
                    if kind != _RTM_NEWADDR:
                        return tuple(found)
                    prefix, scope, index = struct.unpack_from("xBxBI", body)
                    with contextlib.suppress(OSError):  # A pod's device may vanish meanwhile.
                        device = socket.if_indextoname(index)
                        if scope == _SCOPE_GLOBAL and device not in _OWN_DEVICES:
                            found.append(
                                Address(socket.inet_ntoa(dict(_parts(body[8:], "HH"))[_IFA_LOCAL]), prefix, device)
                            )

    def device_of(self, ip: str) -> str:
        return next((address.device for address in self.addresses() if address.ip == ip), "")

    def routes(self) -> tuple[Route, ...]:
        return tuple(route for route in all_routes() if route.device not in _OWN_DEVICES)

    def listeners(self, ports: set[int]) -> tuple[Listener, ...]:
        rows = [
            line.split() for table in ("tcp", "tcp6") for line in Disk().read(f"/proc/net/{table}").splitlines()[1:]
        ]
        sockets = {f"socket:[{row[9]}]": int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTEN}
        sockets = {inode: port for inode, port in sockets.items() if port in ports}
        owners = dict.fromkeys(sockets.values(), "an unknown process")
        for entry, command in _processes() if sockets else ():
            with contextlib.suppress(OSError):  # The process may end meanwhile.
                for descriptor in (entry / "fd").iterdir():
                    if Disk().link_target(descriptor) in sockets:
                        owners[sockets[Disk().link_target(descriptor)]] = f"{command} (process {entry.name})"
        return tuple(Listener(port, process) for port, process in sorted(owners.items()))

    def conflicting_runtimes(self) -> tuple[str, ...]:
        return tuple(f"{command} (process {entry.name})" for entry, command in _processes() if command in _RUNTIMES)
