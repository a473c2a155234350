"""Writes and checks the pod network's own tables."""

from __future__ import annotations

import ctypes
import functools
import socket
import struct
from collections import Counter
from collections.abc import Iterable

from ..._core.errors import KeelError
from ..._core.network import guard, tables
from ..._core.network.tables import Tables
from . import commands, nft

_NETLINK_NETFILTER, _NFT_MSG_GETGEN, _REQUEST = 12, 10 << 8 | 16, 1


def generation() -> int:
    """Each transaction of nftables raises this by one."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as kernel:
        kernel.send(struct.pack("IHH12x", 20, _NFT_MSG_GETGEN, _REQUEST))
        return int.from_bytes(kernel.recv(4096)[24:28], "big")


def write(old: Tables, new: Tables) -> None:
    commands.run("nft", "-f", "-", stdin=tables.script(old, new))


def are_whole(wanted: Tables) -> bool:
    """Counts each chain's rules. The sets may have thousands of elements, and one that is emptied allows nothing."""
    for name, table in wanted.items():
        listed = nft.listing("table", *name.split(), terse=True)
        found = Counter(rule["chain"] for rule in nft.of_kind("rule", listed))
        if not listed or found != Counter(
            {chain: len(each.rules) for chain, each in table.chains.items() if each.rules}
        ):
            return False
    return True


def dropped() -> dict[str, int]:
    """Returns each counter's packets since the tables were last made anew."""
    found: dict[str, int] = {}
    for each in (each for each in nft.listed("counter", "counters") if each["table"] == guard.NAME):
        found[each["name"]] = found.get(each["name"], 0) + each["packets"]
    return found


@functools.cache
def _context() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    library = ctypes.CDLL("libnftables.so.1")
    library.nft_ctx_new.restype = ctypes.c_void_p
    return library, ctypes.c_void_p(library.nft_ctx_new(0))


def hold_backstop(families: Iterable[int]) -> None:
    """The tables last as long as the library's socket, which this process keeps."""
    library, context = _context()
    if library.nft_run_cmd_from_buffer(context, guard.backstop(families).encode()):
        raise KeelError("This kernel has no tables that outlast a flush, so pods are open for a moment after one.")
