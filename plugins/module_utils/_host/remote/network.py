from __future__ import annotations

import collections
import contextlib
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ..._core import ips, layout
from ..._core.errors import UnreachableError
from ..._core.model import protocol
from ..linux import commands, netlink
from . import datagrams, web

if TYPE_CHECKING:
    from .metrics_server import Server

# A node asks about its rules again at once. After a longer pause, the server may have closed the connection.
_KEPT_SECONDS = 2


def _ask_balancer(command: str) -> str:
    try:
        with socket.socket(socket.AF_UNIX) as balancer:
            balancer.settimeout(3)
            balancer.connect(layout.BALANCER_SOCKET)
            balancer.sendall(f"{command}\n".encode())
            with balancer.makefile() as stream:
                return stream.read()
    except OSError:
        return ""


class Network:
    def __init__(self) -> None:
        # This has the connection that a join server has left open, with its URL, its CAs and the time of its last use.
        self._kept: collections.deque[tuple[web.Connection, str, str | None, float]] = collections.deque()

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
                stack.enter_context(socket.create_server((ip, port), family=datagrams.socket_family(ip)))
            yield

    def serve_metrics(self, ip: str) -> Server:
        from .metrics_server import Server

        return Server(ip)

    def is_ok(self, url: str) -> bool:
        return web.is_ok(url)

    def status_of(self, url: str, name: str) -> int:
        """Asks for the host `name` over plain HTTP, and returns 0 without an answer."""
        try:
            with web.exchange("GET", url, None, headers={"Host": name}) as response:
                return response.status
        except UnreachableError:
            return 0

    def complaint(self, url: str) -> str:
        return web.complaint(url)

    def greets(self, path: str) -> bool:
        """A gRPC server speaks first. The kernel would accept a connection for one that hangs."""
        try:
            with socket.socket(socket.AF_UNIX) as server:
                server.settimeout(2)
                server.connect(path)
                return bool(server.recv(1))
        except OSError:
            return False

    def answers(self, ip: str) -> bool:
        """Tries a ping and, since a firewall may drop that, kubelet's port."""
        return datagrams.pings(ip) or not self.is_filtered(ip, layout.KUBELET_PORT, 1.5)

    def has_route(self, ip: str) -> bool:
        return bool(netlink.source_towards(ip))

    def resolves(self, server: str, name: str) -> bool:
        return datagrams.resolves(server, name)

    def is_served_as(self, ip: str, port: int, name: str, authorities: str) -> bool:
        """Returns whether the port presents a certificate for `name` from those CAs."""
        try:
            with web.exchange("GET", f"{layout.url(ip, port)}/", web.trusting(authorities), server_name=name):
                return True
        except UnreachableError:
            return False

    def balancer_digest(self) -> str:
        """Returns the digest of HAProxy's running configuration, or "" without an answer."""
        return _ask_balancer("show info").partition("description: ")[2].partition("\n")[0]

    def balancer_state(self) -> str:
        """Returns what HAProxy knows of its servers, in the form of its state file."""
        return _ask_balancer("show servers state")

    def balancer_statistics(self) -> str:
        return _ask_balancer("show stat -1 4 -1")

    def end_connections(self, ip: str, port: int) -> int:
        """Ends any process's connections, whichever end is here, and returns their number."""
        ends = ("dst", f"{ips.bracketed(ip)}:{port}", "or", "src", f"{ips.bracketed(ip)}:{port}")
        return len(
            commands.run(
                "ss", "--kill", "--tcp", "--numeric", "--no-header", "state", "established", *ends
            ).splitlines()
        )

    def _to_join_server(self, url: str, route: str, authorities: str | None) -> web.Connection:
        with contextlib.suppress(IndexError):
            while route == protocol.POD_RULES:
                connection, *to, used = self._kept.pop()
                if to == [url, authorities] and time.monotonic() - used < _KEPT_SECONDS:
                    return connection
                connection.close()
        context = web.unverified() if authorities is None else web.trusting(authorities)
        return web.Connection(url, context, layout.JOIN_SERVER_NAME)

    def ask_join_server(
        self, url: str, route: str, authorities: str | None, body: bytes | None, headers: Mapping[str, str]
    ) -> tuple[int, bytes]:
        """Returns status and body. The server is verified only with `authorities`."""
        connection = self._to_join_server(url, route, authorities)
        method, seconds = ("POST", 20) if body else ("GET", 8)
        with connection.exchange(method, urlsplit(url).path + route, body, headers, seconds) as response:
            answer = response.status, response.read(protocol.MAX_ANSWER)
        if route == protocol.POD_RULES and not response.will_close:
            self._kept.append((connection, url, authorities, time.monotonic()))
        else:
            connection.close()
        return answer
