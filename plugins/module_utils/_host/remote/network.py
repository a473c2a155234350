"""Probes of ports and services, and the exchange with a join server."""

from __future__ import annotations

import contextlib
import socket
from collections.abc import Iterator, Mapping, Sequence

from ..._core import layout
from ..._core.model import protocol
from . import web


class Network:
    def is_open(self, ip: str, port: int, seconds: float = 2) -> bool:
        try:
            socket.create_connection((ip, port), seconds).close()
        except OSError:
            return False
        return True

    def is_filtered(self, ip: str, port: int, seconds: float = 3) -> bool:
        """A host with nothing on the port says so. No answer, or one from elsewhere, is a firewall or a dead host."""
        try:
            socket.create_connection((ip, port), seconds).close()
        except OSError as error:
            return not isinstance(error, ConnectionError)
        return False

    @contextlib.contextmanager
    def listening(self, ip: str, ports: Sequence[int]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for port in ports:
                stack.enter_context(socket.create_server((ip, port)))
            yield

    def is_ok(self, url: str) -> bool:
        return web.is_ok(url)

    def balancer_digest(self) -> str:
        """The digest of the configuration that HAProxy runs; empty if it does not answer."""
        try:
            with socket.socket(socket.AF_UNIX) as balancer:
                balancer.settimeout(3)
                balancer.connect(layout.BALANCER_SOCKET)
                balancer.sendall(b"show info\n")
                with balancer.makefile() as stream:
                    return stream.read().partition("description: ")[2].partition("\n")[0]
        except OSError:
            return ""

    def ask_join_server(
        self, url: str, route: str, authorities: str | None, body: bytes | None, headers: Mapping[str, str]
    ) -> tuple[int, bytes]:
        """The status and the answer. Only with `authorities` is the server verified."""
        context = web.unverified() if authorities is None else web.trusting(authorities)
        method, seconds = ("POST", 20) if body else ("GET", 8)
        name = layout.JOIN_SERVER_NAME
        with web.exchange(
            method, url + route, context, body=body, headers=headers, seconds=seconds, server_name=name
        ) as response:
            return response.status, response.read(protocol.MAX_ANSWER)
