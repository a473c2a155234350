"""Serves the node's metrics. A request only reads the last result, so no client can make the node run its checks."""

from __future__ import annotations

import socketserver
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from .._core import layout
from .._host.host import Host
from .._host.remote import datagrams
from .._host.store.node_files import NodeState
from .._steps.node import metrics
from . import repairs


class _Handler(BaseHTTPRequestHandler):
    # One client is served at a time, so that none can use up the sync service's threads.
    timeout = 2
    server: _Server

    def do_GET(self) -> None:
        if self.path != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.end_headers()
        self.wfile.write(self.server.page)

    def log_message(self, *_arguments: object) -> None:
        pass


class _Server(socketserver.TCPServer):
    allow_reuse_address = True
    page = b""

    def __init__(self, ip: str) -> None:
        self.address_family = datagrams.socket_family(ip)
        super().__init__((ip, layout.METRICS_PORT), _Handler)


class Exporter:
    def __init__(self, host: Host, node_state: Callable[[], NodeState]) -> None:
        self._host, self._node_state = host, node_state
        self._server: _Server | None = None

    def turn(self) -> None:
        node_state = self._node_state()
        page = metrics.text(self._host, node_state, repairs.COUNTS).encode()
        if self._server is None:
            self._server = _Server(node_state.node.ip)
            threading.Thread(target=self._server.serve_forever, args=(60,), daemon=True).start()
        self._server.page = page
