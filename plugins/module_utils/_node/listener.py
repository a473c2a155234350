"""Accepts the join server's connections, within bounds that idle or slow clients cannot get around."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import functools
import ipaddress
import socket
import ssl
import time
from collections.abc import Callable
from typing import Any, TypeVar

from .._core import ips

MAX_CONNECTIONS = 1024
MAX_PER_ADDRESS = 128
# One host may take any address in an IPv6 /64, and a whole cluster may share one.
MAX_PER_NETWORK = 512
# A client has this long from connecting to its request's last byte.
READ_SECONDS = 10
# The answer then has this long.
ANSWER_SECONDS = 30

MAX_FAILURES = 20
FAILURE_SECONDS = 60
# At most this many failures of one address count against its /64, so a few wrong tokens bar no neighbour.
_MAX_SHARE = 5
_MAX_TRACKED = 10000

# A request in plain HTTP begins with this, and no TLS record does.
_PLAIN = b"G"

Address = tuple[str, int]
T = TypeVar("T")


@functools.lru_cache(maxsize=2 * MAX_CONNECTIONS)
def _network_of(ip: str) -> str:
    """Returns "" for IPv4, which a dual-stack socket shows as IPv6."""
    return str(ipaddress.ip_network((ip, 64), strict=False)) if ips.family(ips.spelt(ip)) == 6 else ""


def _note(table: collections.OrderedDict[str, T], key: str, first: T) -> T:
    found = table.setdefault(key, first)
    table.move_to_end(key)
    if len(table) > _MAX_TRACKED:
        table.popitem(last=False)
    return found


class Failures:
    """Counts refused credentials by address and by IPv6 network, over a sliding window."""

    def __init__(self) -> None:
        self._times: collections.OrderedDict[str, collections.deque[float]] = collections.OrderedDict()
        self._proven: collections.OrderedDict[str, None] = collections.OrderedDict()

    def _recent(self, key: str) -> int:
        return sum(time.monotonic() - moment < FAILURE_SECONDS for moment in self._times.get(key, ()))

    def add(self, ip: str) -> None:
        network = _network_of(ip) if self._recent(ip) < _MAX_SHARE else ""
        for key in filter(None, (ip, network)):
            _note(self._times, key, collections.deque(maxlen=MAX_FAILURES)).append(time.monotonic())

    def note_success(self, ip: str) -> None:
        """From now on, its neighbours' failures do not bar this address."""
        _note(self._proven, ip, None)

    def is_barred(self, ip: str) -> bool:
        keys = (ip,) if ip in self._proven else (ip, _network_of(ip))
        return any(self._recent(key) >= MAX_FAILURES for key in keys)


class _Socket(socket.socket):
    on_close: Callable[[], None] | None = None

    def close(self) -> None:
        super().close()
        if self.on_close is not None:
            self.on_close()


async def _first_byte(connection: socket.socket) -> bytes:
    """Leaves the byte to be read, and returns nothing if the connection ends first."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(connection)
    return connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)


class Listener:
    """At a limit, the oldest connection that has sent no whole request makes room for the new one."""

    def __init__(
        self,
        protocol: Callable[[], Any],
        context: Callable[[], ssl.SSLContext],
        take_plain: Callable[[socket.socket, str], None],
    ) -> None:
        self._protocol, self._context, self._take_plain = protocol, context, take_plain
        self._open: dict[Address, tuple[socket.socket, asyncio.TimerHandle]] = {}
        self._apart: dict[Address, tuple[socket.socket, asyncio.TimerHandle]] = {}
        self._busy: set[Address] = set()
        self._handshakes: set[asyncio.Task[None]] = set()

    def _with_new_deadline(
        self, address: Address, connection: socket.socket, timer: asyncio.TimerHandle
    ) -> tuple[socket.socket, asyncio.TimerHandle]:
        timer.cancel()
        return connection, asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._end, address)

    def request_arrived(self, address: Address) -> None:
        if address in self._open:
            self._open[address] = self._with_new_deadline(address, *self._open[address])
            self._busy.add(address)

    def set_apart(self, address: Address) -> None:
        """The connection is a member's, and no longer counts against the limits. Its deadline begins anew."""
        self._busy.discard(address)
        if found := self._open.pop(address, None) or self._apart.get(address):
            self._apart[address] = self._with_new_deadline(address, *found)

    def _end(self, address: Address) -> None:
        self._busy.discard(address)
        if found := self._open.pop(address, None) or self._apart.pop(address, None):
            connection, timer = found
            timer.cancel()
            # The event loop sees the end of the stream, and closes the socket itself.
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _competing(self, ip: str) -> list[Address]:
        """Returns the connections that fill the first limit a new one would exceed."""
        network = _network_of(ip)
        groups = (
            ([address for address in self._open if address[0] == ip], MAX_PER_ADDRESS),
            ([address for address in self._open if network and _network_of(address[0]) == network], MAX_PER_NETWORK),
            (list(self._open), MAX_CONNECTIONS),
        )
        return next((group for group, limit in groups if len(group) >= limit), [])

    def _make_room(self, ip: str) -> bool:
        competing = self._competing(ip)
        idle = next((address for address in competing if address not in self._busy), None)
        if idle is not None:
            self._end(idle)
        return idle is not None or not competing

    async def _handshake(self, connection: socket.socket, address: Address) -> None:
        loop = asyncio.get_running_loop()
        try:
            first = await _first_byte(connection)
            if first == _PLAIN and address in self._open:
                self._open.pop(address)[1].cancel()
                self._take_plain(socket.socket(fileno=connection.detach()), address[0])
            elif first:
                await loop.connect_accepted_socket(self._protocol, connection, ssl=self._context())
            else:
                connection.close()
        except OSError:
            connection.close()

    def _admit(self, accepted: socket.socket, address: Address) -> None:
        loop, connection = asyncio.get_running_loop(), _Socket(fileno=accepted.detach())

        def closed() -> None:
            if (found := self._open.get(address) or self._apart.get(address)) and found[0] is connection:
                self._end(address)

        connection.on_close = closed
        self._open[address] = connection, loop.call_later(READ_SECONDS, self._end, address)
        task = loop.create_task(self._handshake(connection, address))
        self._handshakes.add(task)
        task.add_done_callback(self._handshakes.discard)

    async def serve(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        while True:
            try:
                accepted, address = await asyncio.get_running_loop().sock_accept(listening)
            except ConnectionError:
                continue
            if self._make_room(address[0]):
                self._admit(accepted, address)
            else:
                accepted.close()
            # A flood of connections must not keep the loop from those that it has.
            await asyncio.sleep(0)
