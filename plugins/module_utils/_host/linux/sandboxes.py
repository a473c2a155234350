"""Finds the pods on this node's bridge, and works inside their networks."""

from __future__ import annotations

import contextlib
import ctypes
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..._core import layout, values
from ..._core.network import sandboxes
from ..._core.network.addresses import Holder
from . import commands, netlink
from .disk import Disk

T = TypeVar("T")

# A boot empties /run, which frees addresses that a power cut left taken.
LEASES = "/run/kubekeel-ipam"
_RESULTS = "/var/lib/cni/results"
_CLONE_NEWNET = 0x40000000


def leases() -> dict[str, str]:
    """Maps each address that the plugin host-local has given out to its sandbox's id."""
    found = (each for each in Disk().glob(LEASES, "*/*") if values.is_address(each.name))
    return {each.name: sandbox for each in found for sandbox in Disk().read(each).split()[:1]}


def recorded(sandbox: str) -> Holder | None:
    """containerd keeps the result of each sandbox's CNI call, also of one that did not go through our plugin."""
    for path in Disk().glob(_RESULTS, f"*-{sandbox}-eth0"):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            kept = json.loads(Disk().read(path))
            return sandboxes.attached(sandboxes.holder(sandbox, dict(kept["cniArgs"])), kept["result"])
    return None


def within(netns: str, work: Callable[[], T]) -> T | None:
    """Does the work in a thread that stays in that network. None means that the pod has ended."""

    def enter() -> T | None:
        try:
            with open(netns) as handle:
                has_entered = ctypes.CDLL(None).setns(handle.fileno(), _CLONE_NEWNET) == 0
        except FileNotFoundError:
            return None
        return work() if has_entered else None

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter).result()


def fit(holders: Iterable[Holder], mtu: int) -> None:
    """A bridge drops a frame that is too large without a word, so running pods must get the MTU that new ones do."""
    disk = Disk()
    ports = {each.port: each.netns for each in holders if each.port and disk.exists(f"/sys/class/net/{each.port}")}
    unfit = [port for port in ports if netlink.mtu(port) != mtu]
    for port in unfit:
        commands.attempt("nsenter", f"--net={ports[port]}", "ip", "link", "set", "eth0", "mtu", str(mtu))
    if unfit:
        lines = "".join(f"link set {device} mtu {mtu}\n" for device in (*unfit, layout.BRIDGE_DEVICE))
        commands.attempt("ip", "-force", "-batch", "-", stdin=lines)
