"""The connections to this host's API server, and what its audit log says of them."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from ..._core import ips, layout
from ..._core.revocation.sessions import Connection
from . import commands

_TIMESTAMPS = Path("/proc/sys/net/netfilter/nf_conntrack_timestamp")
_TO_API = ("--tcp", "--numeric", "--no-header", "state", "established", "sport", f"= :{layout.API_PORT}")


def _address(word: str) -> str:
    return ips.spelt(re.sub(r"%[^\]]*", "", word))


def _beginnings() -> dict[tuple[str, int], float]:
    """The reply's destination is the client as the API server sees it, after any translation."""
    # An agent's sync service has no use for this library.
    from xml.etree import ElementTree

    found = {}
    for family in ("ipv4", "ipv6"):
        asked = ("--family", family, "--proto", "tcp", "--reply-port-src", str(layout.API_PORT))
        listing = commands.attempt("conntrack", "--dump", *asked, "--output", "xml,ktimestamp").stdout
        for flow in map(ElementTree.fromstring, re.findall(r"<flow.*</flow>", listing)):
            ip, port = (flow.findtext(f"meta[@direction='reply']/{path}", "") for path in ("*/dst", "*/dport"))
            found[_address(ip), int(port)] = int(flow.findtext(".//timestamp/start", "0")) / 1e9
    return found


class Connections:
    def note_beginnings(self) -> None:
        """Has the kernel note when each new connection begins, if it can."""
        with contextlib.suppress(OSError):
            _TIMESTAMPS.write_text("1")

    def listed(self) -> list[Connection]:
        began, peers = _beginnings(), (line.split()[3] for line in commands.run("ss", *_TO_API).splitlines())
        ends = ((_address(ip), int(port)) for ip, _, port in (peer.rpartition(":") for peer in peers))
        return [Connection(ip, port, began.get((ip, port), 0)) for ip, port in ends]

    def end(self, connection: Connection) -> None:
        commands.run("ss", "--kill", *_TO_API, "dst", f"{ips.bracketed(connection.ip)}:{connection.port}")

    def logged(self, paths: Sequence[Path], words: Sequence[str]) -> list[str]:
        """Returns the lines that hold one of the words. A log may have a gigabyte."""
        search = ("grep", "--fixed-strings", "--file=-", "--no-filename", "--text", "--", *map(str, paths))
        return commands.attempt(*search, stdin="".join(f"{word}\n" for word in words)).stdout.split("\n")[:-1]
