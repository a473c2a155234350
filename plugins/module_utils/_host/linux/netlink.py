"""Asks the kernel directly: a bare host has no `ip` command, and the sync service asks often."""

from __future__ import annotations

import contextlib
import ipaddress
import socket
import struct
from collections.abc import Iterator

from ..._core import ips
from ..._core.errors import KeelError
from ..._core.model.survey import Address, Route
from .disk import Disk

_GET_ADDRESSES, _GET_NEIGHBOURS, _DUMP = 22, 30, 0x301
_IFA_ADDRESS, _IFA_LOCAL, _SCOPE_GLOBAL = 1, 2, 0
_TEMPORARY, _DUPLICATE, _DEPRECATED, _STATIC = 0x01, 0x08, 0x20, 0x80
_IFF_UP = 1
_NDA_DST, _NDA_LLADDR, _PERMANENT = 1, 2, 0x80
# This is RTF_LOCAL | RTF_CACHE | RTF_ANYCAST.
_NO_ROUTES = 0x81100000


def _parts(data: bytes, header: str) -> Iterator[tuple[int, bytes]]:
    """Messages and their attributes both start with a length and a type."""
    while len(data) >= struct.calcsize(header):
        length, kind = struct.unpack_from(header, data)
        yield kind, data[struct.calcsize(header) : length]
        data = data[(max(length, 4) + 3) & ~3 :]


def _dump(request: int, family: int, header: str) -> Iterator[tuple[tuple[int, ...], dict[int, bytes]]]:
    size = struct.calcsize(header)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("IHHII", 16 + size, request, _DUMP, 1, 0) + bytes([family]).ljust(size, b"\0"))
        while True:
            for kind, body in _parts(kernel.recv(1 << 16), "IH10x"):
                # An entry's type is two below that of its request.
                if kind != request - 2:
                    return
                yield struct.unpack_from(header, body), dict(_parts(body[size:], "HH"))


def _drawback(ip: ipaddress.IPv4Address | ipaddress.IPv6Address, flags: int) -> str:
    if ip.version == 6 and flags & _TEMPORARY:
        return "temporary"
    return "link-local" if ip.is_link_local else "deprecated" if flags & _DEPRECATED else ""


def mtu(device: str) -> int:
    return int(Disk().read(f"/sys/class/net/{device}/mtu") or 1500)


def is_down(device: str) -> bool:
    flags = Disk().read(f"/sys/class/net/{device}/flags")
    return bool(flags) and not int(flags, 16) & _IFF_UP


def carrier_mtu(ip: str) -> int:
    """Returns the MTU of the device that has this node address."""
    for each in (each for each in addresses() if each.ip == ip):
        return each.mtu
    raise KeelError(f"This host does not have its address {ip}.")


def addresses() -> list[Address]:
    """Returns the global addresses. For IPv6 the static and oldest come first, unlike in the kernel's list."""
    found: list[tuple[tuple[int, ...], Address]] = []
    for (prefix, flags, scope, index), attributes in _dump(_GET_ADDRESSES, socket.AF_UNSPEC, "xBBBI"):
        packed = attributes.get(_IFA_LOCAL, attributes.get(_IFA_ADDRESS, b""))
        # A pod's device may vanish meanwhile.
        with contextlib.suppress(OSError, ValueError):
            ip, device = ipaddress.ip_address(packed), socket.if_indextoname(index)
            if scope == _SCOPE_GLOBAL and not flags & _DUPLICATE:
                rank = (6, not flags & _STATIC, -len(found)) if ip.version == 6 else (4,)
                found.append((rank, Address(str(ip), prefix, device, _drawback(ip, flags), mtu(device))))
    return [address for _, address in sorted(found, key=lambda each: each[0])]


def neighbours(device: str, family: int) -> list[tuple[str, str]]:
    """Returns the permanent entries as (address, MAC). AF_BRIDGE gives a tunnel's other ends."""
    try:
        wanted = socket.if_nametoindex(device)
    except OSError:
        return []
    return [
        (str(ipaddress.ip_address(attributes[_NDA_DST])), attributes[_NDA_LLADDR].hex(":"))
        for (index, state), attributes in _dump(_GET_NEIGHBOURS, family, "4xiH2x")
        if index == wanted and state & _PERMANENT and {_NDA_DST, _NDA_LLADDR} <= set(attributes)
    ]


def _routes_4() -> Iterator[Route]:
    def dotted(word: str) -> str:
        return socket.inet_ntoa(struct.pack("=I", int(word, 16)))

    rows = [line.split() for line in Disk().read("/proc/net/route").splitlines()[1:]]
    for row in sorted(rows, key=lambda row: int(row[6])):
        destination = ipaddress.ip_network(f"{dotted(row[1])}/{dotted(row[7])}")
        yield Route(str(destination), row[0], dotted(row[2]) if int(row[2], 16) else "")


def _routes_6() -> Iterator[Route]:
    rows = [line.split() for line in Disk().read("/proc/net/ipv6_route").splitlines()]
    for row in sorted((row for row in rows if len(row) > 9), key=lambda row: int(row[5], 16)):
        destination, gateway = ipaddress.IPv6Network((int(row[0], 16), int(row[1], 16))), int(row[4], 16)
        if not (int(row[8], 16) & _NO_ROUTES or destination.is_link_local or destination.is_multicast):
            yield Route(str(destination), row[9], str(ipaddress.IPv6Address(gateway)) if gateway else "")


def routes() -> list[Route]:
    """Within a family, the preferred routes come first."""
    return [*_routes_4(), *_routes_6()]


def source_towards(ip: str) -> str:
    """Returns "" if the host has no route to `ip`."""
    family = socket.AF_INET6 if ips.family(ip) == 6 else socket.AF_INET
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as unused:
        unused.connect((ip, 53))
        return str(unused.getsockname()[0])
    return ""
