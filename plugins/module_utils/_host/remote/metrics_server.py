"""Serves the node's metrics. A request only reads the last result, so no client can make the node run its checks."""

from __future__ import annotations

import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from ..._core import layout
from . import datagrams


class _Handler(BaseHTTPRequestHandler):
    # One client is served at a time, so that none can use up the sync service's threads.
    timeout = 2
    server: Server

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


class Server(socketserver.TCPServer):
    allow_reuse_address = True
    page = b""

    def __init__(self, ip: str) -> None:
        self.address_family = datagrams.socket_family(ip)
        super().__init__((ip, layout.METRICS_PORT), _Handler)
        threading.Thread(target=self.serve_forever, args=(5,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
