"""Tries VXLAN between nodes while their routes lead through WireGuard. VXLAN has no handshake of its own."""

from __future__ import annotations

import contextlib
import functools
import socket
from collections.abc import Collection

from ..._core import ips, layout

# IEEE 802 keeps this type of frame for local use.
_TYPE = 0x88B5
_MOST_READ = 100_000


@functools.lru_cache(maxsize=1)
def _listening(_index: int) -> socket.socket:
    """The socket keeps what comes between two calls, for as long as the device is the same."""
    channel = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    channel.bind((layout.VXLAN_DEVICE, _TYPE))
    return channel


def exchange(node_ips: Collection[str]) -> set[str]:
    """Greets those nodes, and returns the ones whose greeting has come since the last call."""
    channel, heard = _listening(socket.if_nametoindex(layout.VXLAN_DEVICE)), set()
    by_mac = {bytes.fromhex(ips.mac(ip).replace(":", "")): ip for ip in node_ips}
    for mac in by_mac:
        with contextlib.suppress(OSError):
            channel.sendto(bytes(46), (layout.VXLAN_DEVICE, _TYPE, 0, 0, mac))
    with contextlib.suppress(OSError):
        for _ in range(_MOST_READ):
            heard.add(channel.recvfrom(64)[1][4])
    return {by_mac[mac] for mac in heard if mac in by_mac}
