"""Speaks ping and DNS itself, since the survey has no library for them."""

from __future__ import annotations

import os
import socket
import struct
import time
from collections.abc import Callable

from ..._core import ips

# This echo request has the id 0x6b65, and its checksum.
_ECHO = struct.pack("!BBHHH", 8, 0, 0xFFFF - 0x0800 - 0x6B65, 0x6B65, 0)
# The kernel fills in the ICMPv6 checksum.
_ECHO_6, _REPLY_6 = struct.pack("!BBHHH", 128, 0, 0, 0x6B65, 0), 129
_RECURSION_DESIRED, _TYPE_A, _CLASS_IN = 0x100, 1, 1


def _exchange(
    channel: socket.socket, to: tuple[str, int], sent: bytes, is_answer: Callable[[bytes], bool], seconds: float = 1.5
) -> bool:
    deadline = time.monotonic() + seconds
    try:
        channel.connect(to)
        channel.send(sent)
        while (left := deadline - time.monotonic()) > 0:
            channel.settimeout(left)
            if is_answer(channel.recv(4096)):
                return True
    except OSError:
        return False
    return False


def socket_family(ip: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ips.family(ip) == 6 else socket.AF_INET


def pings(ip: str) -> bool:
    if ips.family(ip) == 6:
        with socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6) as channel:
            return _exchange(channel, (ip, 0), _ECHO_6, lambda packet: packet[0] == _REPLY_6)
    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP) as channel:
        # The reply comes behind its IP header.
        return _exchange(channel, (ip, 0), _ECHO, lambda packet: packet[(packet[0] & 15) * 4] == 0)


def resolves(server: str, name: str, port: int = 53, seconds: float = 1.5) -> bool:
    """Returns whether the server knows the name, in either family."""
    query_id = os.urandom(2)
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    query = query_id + struct.pack("!HH6x", _RECURSION_DESIRED, 1) + labels + struct.pack("!xHH", _TYPE_A, _CLASS_IN)
    with socket.socket(socket_family(server), socket.SOCK_DGRAM) as channel:
        # The low half of the fourth byte is the error code.
        return _exchange(
            channel, (server, port), query, lambda reply: reply[:2] == query_id and not reply[3] & 15, seconds
        )
