"""An address family is the number 4 or 6."""

from __future__ import annotations

import ipaddress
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
