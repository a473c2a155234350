"""Parses keel_load_balancer_addresses, whose entries are addresses, networks and ranges FIRST-LAST."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass
from typing import Any

from .. import values

_MOST = 100


@dataclass(frozen=True)
class Span:
    family: int
    first: int
    last: int

    @classmethod
    def of(cls, entry: str) -> Span:
        if "-" in entry:
            first, last = map(ipaddress.ip_address, entry.split("-"))
            return cls(first.version, int(first), int(last))
        network = ipaddress.ip_network(entry, strict=False)
        return cls(network.version, int(network.network_address), int(network.broadcast_address))

    def overlaps(self, other: Span) -> bool:
        return self.family == other.family and self.first <= other.last and other.first <= self.last


def _network(word: str) -> str:
    try:
        found = ipaddress.ip_interface(re.sub(r"[][]", "", word))
    except ValueError:
        raise ValueError(f"has {word[:100]!r}, which is no network. Give one such as 192.0.2.240/28.") from None
    if found.ip != found.network.network_address:
        raise ValueError(f"has {word}. Give {found.network} for the whole network, or {found.ip} for that address.")
    values.address(str(found.ip))
    return str(found.network)


def _entry(value: Any) -> str:
    """MetalLB takes no bare address, so one becomes a network."""
    if not isinstance(value, str):
        return _network(values.address(value))
    word = values.text(value).replace("\N{EN DASH}", "-")
    if "/" in word:
        return _network(word)
    if "-" not in word:
        return _network(values.address(word))
    ends = [each.strip(" []") for each in word.split("-")]
    if len(ends) != 2 or not all(map(values.is_address, ends)):
        raise ValueError(f"has {word[:100]!r}. Write out both ends of a range, as in 192.0.2.240-192.0.2.250.")
    first, last = (ipaddress.ip_address(values.address(each)) for each in ends)
    if first.version != last.version or int(first) > int(last):
        raise ValueError(f"has {word}. Put the lower address first, and give both in one family.")
    return f"{first}-{last}"


def parse(value: Any) -> list[str]:
    found = values.list_of(_entry)(value)
    if len(found) > _MOST:
        raise ValueError(f"has {len(found)} entries. Give at most {_MOST}, by joining them into ranges.")
    for number, entry in enumerate(found):
        if other := next((each for each in found[:number] if Span.of(each).overlaps(Span.of(entry))), ""):
            raise ValueError(f"has {other} and {entry}, which overlap. Give each address once.")
    return found
