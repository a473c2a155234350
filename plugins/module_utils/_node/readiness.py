"""Tells the agents' load balancers whether this server's API server is ready, by asking it once for all of them.

They ask in plain HTTP on connections that stay open, since a thousand handshakes a second would take three cores.
A load balancer whose connection is closed without an answer asks the API server itself.
"""

from __future__ import annotations

import asyncio
import collections
import contextlib
import selectors
import socket
import time
from collections.abc import Callable
from http import HTTPStatus

from .._core.errors import KeelError
from .._core.model import protocol
from .._host.remote import web

MAX_CONNECTIONS, MAX_PER_ADDRESS = 16384, 16
IDLE_SECONDS = 10
# The questions of this time share one answer, and each check takes up to that much longer.
_GATHER_SECONDS = 0.1
# An API server that takes no new connection is not ready, however well it serves the old ones.
_RECONNECT_SECONDS = 1
_CHECK_SECONDS = 3
_MAX_QUESTION = 1024
_QUESTION = f"GET {protocol.READY} ".encode()


def _written(status: HTTPStatus | None) -> bytes:
    return f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Length: 0\r\n\r\n".encode() if status else b""


class ApiCheck:
    def __init__(self, url: Callable[[], str]) -> None:
        self._url, self._until = url, 0.0
        self._connection = web.Connection(url(), None)

    def __call__(self) -> HTTPStatus | None:
        """Returns the status for the agents, or None if the API server has not said, as when it hangs."""
        try:
            if time.monotonic() >= self._until:
                self._connection.close()
                self._connection = web.Connection(url := self._url(), web.for_health(url))
                self._until = time.monotonic() + _RECONNECT_SECONDS
            with self._connection.exchange("GET", "/readyz", None, {}, _CHECK_SECONDS) as response:
                if response.status == HTTPStatus.OK:
                    response.read()
                    return HTTPStatus.OK
                # A refusal of this host's certificate says nothing about an agent's.
                return protocol.NOT_READY if response.status >= HTTPStatus.TOO_MANY_REQUESTS else None
        except (KeelError, OSError) as error:
            return protocol.PORT_CLOSED if isinstance(error.__context__, ConnectionRefusedError) else None


class Readiness:
    def __init__(self, check: Callable[[], HTTPStatus | None]) -> None:
        self._check, self._selector = check, selectors.DefaultSelector()
        # The connections are in the order of their last questions. Each has that moment, and its address.
        self._open: dict[socket.socket, tuple[float, str]] = {}
        self._by_address: collections.Counter[str] = collections.Counter()

    def take(self, connection: socket.socket, ip: str) -> None:
        if len(self._open) >= MAX_CONNECTIONS or self._by_address[ip] >= MAX_PER_ADDRESS:
            connection.close()
            return
        connection.setblocking(False)
        self._selector.register(connection, selectors.EVENT_READ, connection)
        self._open[connection] = time.monotonic(), ip
        self._by_address[ip] += 1

    def _close(self, connection: socket.socket) -> None:
        _, ip = self._open.pop(connection)
        self._by_address[ip] -= 1
        if not self._by_address[ip]:
            del self._by_address[ip]
        self._selector.unregister(connection)
        connection.close()

    def _answer(self, connection: socket.socket, answer: bytes) -> None:
        with contextlib.suppress(OSError):
            question = connection.recv(_MAX_QUESTION)
            is_whole = question.startswith(_QUESTION) and question.endswith(b"\r\n\r\n")
            if answer and is_whole and connection.send(answer) == len(answer):
                self._open[connection] = time.monotonic(), self._open.pop(connection)[1]
                return
        self._close(connection)

    def _drop_idle(self) -> None:
        while (oldest := next(iter(self._open), None)) and time.monotonic() - self._open[oldest][0] > IDLE_SECONDS:
            self._close(oldest)

    async def serve(self) -> None:
        try:
            while True:
                await asyncio.sleep(_GATHER_SECONDS)
                if self._selector.select(0):
                    answer = _written(await asyncio.to_thread(self._check))
                    for key, _ in self._selector.select(0):
                        self._answer(key.data, answer)
                self._drop_idle()
        finally:
            for connection in list(self._open):
                self._close(connection)
            self._selector.close()
