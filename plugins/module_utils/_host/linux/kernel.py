"""The kernel's modules and switches that pods need."""

from __future__ import annotations

from pathlib import Path

from . import commands, files
from .disk import Disk

_MODULES = ("overlay", "br_netfilter", "vxlan", "nf_conntrack")
_SWITCHES = ("net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables")
# So that `sysctl --system` keeps the switches. A minus passes over one whose module is not loaded yet.
_FILE = "/etc/sysctl.d/99-zz-kubekeel.conf"
_TEXT = "".join(f"-{switch} = 1\n" for switch in _SWITCHES)


def _path(switch: str) -> Path:
    return Path("/proc/sys", *switch.split("."))


def switched_off() -> list[str]:
    return [switch for switch in _SWITCHES if Disk().read(_path(switch)).strip() == "0"]


def set_switches() -> None:
    for switch in switched_off():
        _path(switch).write_text("1")


def save_switches() -> None:
    if Disk().read(_FILE) != _TEXT:
        files.write(Disk(), _FILE, _TEXT, 0o644)


def prepare() -> None:
    for module in _MODULES:
        # It may be built in, or belong to a container's host.
        commands.attempt("modprobe", module)
    set_switches()


def forget_switches() -> None:
    files.remove(Disk(), _FILE)
