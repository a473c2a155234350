"""An address family is the number 4 or 6."""

from __future__ import annotations

import hashlib
import ipaddress
import socket
from collections.abc import Iterable

LINK_LOCAL_6 = "fe80::/10"


def family(word: str) -> int:
    return 6 if ":" in word else 4


def other(one: int) -> int:
    return 6 if one == 4 else 4


def of_family(words: Iterable[str], wanted: int) -> str:
    return next((word for word in words if word and family(word) == wanted), "")


def spelt(word: str) -> str:
    """Gives an address its one spelling, and leaves any other word as it is."""
    try:
        parsed = ipaddress.ip_address(word.strip("[]"))
    except ValueError:
        return word
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)


def bracketed(host: str) -> str:
    return f"[{host}]" if family(host) == 6 else host


def nth(cidr: str, number: int) -> str:
    return str(ipaddress.ip_network(cidr)[number])


def is_link_local_6(address: str) -> bool:
    return family(address) == 6 and ipaddress.ip_address(address).is_link_local


def packed(address: str) -> bytes:
    """This is many times faster than `ipaddress`."""
    return socket.inet_pton(socket.AF_INET6 if family(address) == 6 else socket.AF_INET, address)


def mac(address: str) -> str:
    """A node's MAC address on VXLAN follows from its address, so nodes need not exchange it."""
    raw = packed(address)
    return (b"\x0a\x6b" + raw if family(address) == 4 else b"\x0e" + hashlib.sha256(raw).digest()[:5]).hex(":")
