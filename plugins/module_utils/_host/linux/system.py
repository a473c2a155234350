"""These facts need only the standard library."""

from __future__ import annotations

import contextlib
import os
import shlex
import socket
from collections.abc import Collection, Iterator
from pathlib import Path

from ..._core import layout
from ..._core.model.survey import Address, Listener, Process, Route
from . import netlink, source_address
from .disk import Disk

_OWN_DEVICES = ("lo", *layout.POD_DEVICES)
_RUNTIMES = ("k3s", "k3s-server", "k3s-agent", "rke2", "k0s", "kubelet", "kubelite", "dockerd", "containerd")
_LISTEN = "0A"


def _processes() -> Iterator[tuple[Path, str]]:
    for entry in Path("/proc").iterdir():
        if entry.name.isdigit():
            yield entry, Disk().read(entry / "comm").strip()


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
        return tuple(address for address in netlink.addresses() if address.device not in _OWN_DEVICES)

    def device_of(self, ip: str) -> str:
        return next((address.device for address in self.addresses() if address.ip == ip), "")

    def send_from(self, ip: str, peers: Collection[str]) -> None:
        source_address.prefer(ip, peers)

    def forget_source(self) -> None:
        source_address.forget()

    def routes(self) -> tuple[Route, ...]:
        return tuple(route for route in netlink.routes() if route.device not in _OWN_DEVICES)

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
                        owners[sockets[Disk().link_target(descriptor)]] = str(Process(command, int(entry.name)))
        return tuple(Listener(port, process) for port, process in sorted(owners.items()))

    def conflicting_runtimes(self) -> tuple[Process, ...]:
        return tuple(Process(command, int(entry.name)) for entry, command in _processes() if command in _RUNTIMES)
