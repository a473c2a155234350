"""Has the host send from its node address to the other nodes, whose firewalls know no other.

With IPv6 the kernel would rather take a temporary address, or the newest. Before that, it looks for one that has the
destination's label.
"""

from __future__ import annotations

import re
from collections.abc import Collection

from ..._core import ips
from . import commands, netlink

_LABEL = 9345


def prefer(ip: str, peers: Collection[str]) -> None:
    of_ipv6 = [peer for peer in peers if ips.family(peer) == ips.family(ip) == 6]
    astray = [peer for peer in of_ipv6 if netlink.source_towards(peer) not in ("", ip)]
    if astray:
        lines = "".join(f"addrlabel add prefix {each}/128 label {_LABEL}\n" for each in (ip, *astray))
        # An address that has its label already is refused.
        commands.attempt("ip", "-force", "-batch", "-", stdin=lines)


def forget() -> None:
    for prefix in re.findall(rf"prefix (\S+) label {_LABEL}\b", commands.attempt("ip", "addrlabel", "list").stdout):
        commands.attempt("ip", "addrlabel", "del", "prefix", prefix, "label", str(_LABEL))
