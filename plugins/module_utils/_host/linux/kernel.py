from __future__ import annotations

import contextlib
import re
from collections.abc import Collection
from pathlib import Path

from . import commands, files, netlink
from .disk import Disk

_MODULES = ("overlay", "br_netfilter", "vxlan", "nf_conntrack")
_FORWARDING_6 = "net.ipv6.conf.all.forwarding"
_SWITCHES = {
    4: ("net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"),
    6: (_FORWARDING_6, "net.bridge.bridge-nf-call-ip6tables"),
}
# This file makes `sysctl --system` keep the switches. A minus skips one whose module is not loaded.
FILE = "/etc/sysctl.d/99-zz-kubekeel.conf"
_DEVICES_6 = Path("/proc/sys/net/ipv6/conf")


def _path(switch: str) -> Path:
    return Path("/proc/sys", *switch.split("."))


def _is(path: Path, value: int) -> bool:
    return Disk().read(path).strip() == str(value)


def switched_off(families: Collection[int]) -> list[str]:
    return [switch for family in families for switch in _SWITCHES[family] if _is(_path(switch), 0)]


def _noted_listeners() -> list[str]:
    return re.findall(r"^-net/ipv6/conf/(\S+)/accept_ra = 2$", Disk().read(FILE), re.MULTILINE)


def _present_listeners() -> list[str]:
    """Returns the host's devices that take router advertisements. A pod's device must never."""
    with_address = {address.device for address in netlink.addresses()}
    return [
        folder.name
        for folder in Disk().glob(_DEVICES_6, "*")
        if (folder.name in with_address or Disk().exists(f"/sys/class/net/{folder.name}/device"))
        and _is(folder / "accept_ra", 1)
        and _is(folder / "forwarding", 0)
    ]


def _save(families: Collection[int], listeners: Collection[str]) -> None:
    """IPv6 forwarding is left to the boot unit, which sees the devices under the names that they have by then."""
    lines = [f"-{switch} = 1" for family in families for switch in _SWITCHES[family] if switch != _FORWARDING_6]
    lines += [f"-net/ipv6/conf/{device}/accept_ra = 2" for device in sorted(listeners)]
    text = "".join(f"{line}\n" for line in lines)
    if Disk().read(FILE) != text:
        files.write(Disk(), FILE, text, 0o644)


def set_switches(families: Collection[int]) -> None:
    """A device that forwards drops its advertised default route, and takes no more, unless its accept_ra is 2."""
    switches = switched_off(families)
    listeners = {*_noted_listeners(), *(_present_listeners() if _FORWARDING_6 in switches else ())}
    for path in (_DEVICES_6 / device / "accept_ra" for device in listeners):
        if _is(path, 1):
            path.write_text("2")
    for switch in switches:
        _path(switch).write_text("1")
    # A full or read-only disk must not hold up the rest.
    with contextlib.suppress(OSError):
        _save(families, listeners)


def prepare(families: Collection[int]) -> None:
    for module in _MODULES:
        # The module may be built in, or belong to a container's host.
        commands.attempt("modprobe", module)
    set_switches(families)


def forget_switches() -> None:
    files.remove(Disk(), FILE)
