"""Accepts the join server's connections, within bounds that idle or slow clients cannot get around."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import socket
import ssl
import time
from collections.abc import Callable
from typing import Any

MAX_CONNECTIONS = 1024
MAX_PER_ADDRESS = 128
# From the connection to the last byte of its request.
READ_SECONDS = 10
# From there to the end of the answer.
ANSWER_SECONDS = 30

MAX_FAILURES = 20
FAILURE_SECONDS = 60
_MAX_TRACKED = 10000

Address = tuple[str, int]


class Failures:
    """Refused credentials by client address, over a sliding window."""

    def __init__(self) -> None:
        self._times: collections.OrderedDict[str, collections.deque[float]] = collections.OrderedDict()

    def add(self, ip: str) -> None:
        self._times.setdefault(ip, collections.deque(maxlen=MAX_FAILURES)).append(time.monotonic())
        self._times.move_to_end(ip)
        if len(self._times) > _MAX_TRACKED:
            self._times.popitem(last=False)

    def is_barred(self, ip: str) -> bool:
        times = self._times.get(ip)
        return times is not None and len(times) == MAX_FAILURES and time.monotonic() - times[0] < FAILURE_SECONDS


class _Socket(socket.socket):
    """Tells when the event loop has closed it."""

    on_close: Callable[[], None] | None = None

    def close(self) -> None:
        super().close()
        if self.on_close is not None:
            self.on_close()


class Listener:
    """When it is full, the oldest connection that has sent no whole request makes room for the new one."""

    def __init__(self, protocol: Callable[[], Any], context: Callable[[], ssl.SSLContext]) -> None:
        self._protocol, self._context = protocol, context
        self._open: dict[Address, tuple[socket.socket, asyncio.TimerHandle]] = {}
        self._busy: set[Address] = set()
        self._handshakes: set[asyncio.Task[None]] = set()

    def request_arrived(self, address: Address) -> None:
        if address in self._open:
            connection, timer = self._open[address]
            timer.cancel()
            self._open[address] = connection, asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._end, address)
            self._busy.add(address)

    def _end(self, address: Address) -> None:
        self._busy.discard(address)
        if address in self._open:
            connection, timer = self._open.pop(address)
            timer.cancel()
            # The event loop sees the end of the stream, and closes the socket itself.
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _make_room(self, ip: str) -> bool:
        competing = [address for address in self._open if address[0] == ip]
        if len(competing) < MAX_PER_ADDRESS:
            if len(self._open) < MAX_CONNECTIONS:
                return True
            competing = list(self._open)
        idle = next((address for address in competing if address not in self._busy), None)
        if idle is not None:
            self._end(idle)
        return idle is not None

    async def _handshake(self, connection: socket.socket) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(self._protocol, connection, ssl=self._context())
        except OSError:
            connection.close()

    def _admit(self, accepted: socket.socket, address: Address) -> None:
        loop, connection = asyncio.get_running_loop(), _Socket(fileno=accepted.detach())

        def closed() -> None:
            if address in self._open and self._open[address][0] is connection:
                self._end(address)

        connection.on_close = closed
        self._open[address] = connection, loop.call_later(READ_SECONDS, self._end, address)
        task = loop.create_task(self._handshake(connection))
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
