"""Finds out what the host forwards for its own reasons."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

from ..._core import layout
from ..._core.network import guard
from . import files, netlink
from .disk import Disk

_DEVICES = "/sys/class/net"
_FOLDERS = ("/etc/sysctl.d", "/run/sysctl.d", "/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d")
_FILES = ("/etc/sysctl.conf", "/etc/ufw/sysctl.conf")
_SETTINGS = {4: r"net.ipv4.(ip_forward|conf.all.forwarding)", 6: r"net.ipv6.conf.all.forwarding"}


def has_guests() -> bool:
    return bool(files.matching(Disk(), _DEVICES, guard.GUEST_BRIDGES))


def configured(families: Collection[int], but: str) -> list[int]:
    """Returns the families whose forwarding a file of the host's turns on. ufw has a file of its own."""
    disk = Disk()
    paths = [*(path for folder in _FOLDERS for path in disk.glob(folder, "*.conf")), *map(Path, _FILES)]
    text = "\n".join(disk.read(path) for path in paths if str(path) != but)
    return [each for each in families if re.search(rf"(?m)^\s*-?{_SETTINGS[each]}\s*=\s*1\s*$", text)]


def _leads_out(port: str) -> bool:
    """A guest's port is a veth or a tap. Any other is a card, or a VLAN, bond or tunnel on one."""
    disk, folder = Disk(), f"{_DEVICES}/{port}"
    return disk.exists(f"{folder}/device") or "DEVTYPE=" in disk.read(f"{folder}/uevent")


def uplinks(node_ips: Collection[str]) -> tuple[str, ...]:
    """Returns the bridges that other machines are on."""
    disk = Disk()
    bridges = {path.parent.name for path in disk.glob(_DEVICES, "*/bridge")} - {layout.BRIDGE_DEVICE}
    if not bridges:
        return ()
    used = {each.device for each in netlink.addresses() if each.ip in node_ips}
    used |= {each.device for each in netlink.routes() if each.destination.endswith("/0")}
    used |= {
        each for each in bridges if any(_leads_out(port.name) for port in disk.glob(f"{_DEVICES}/{each}/brif", "*"))
    }
    # nft cannot quote every name that the kernel takes.
    return tuple(sorted(each for each in bridges & used if re.fullmatch(r"[-\w.]+", each)))
