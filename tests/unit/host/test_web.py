import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import web


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.close_connection = self.path == "/drop"
        if not self.close_connection:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n%05d" % self.client_address[1])


def test_a_connection_is_kept_until_a_request_fails_or_is_left_unread():
    def port(path="/", size=None):
        with connection.exchange("GET", path, None, {}, 5) as response:
            return response.read(size)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        connection = web.Connection(f"http://127.0.0.1:{server.server_port}", None)
        ports = [port(), port()]
        with pytest.raises(UnreachableError):
            port("/drop")
        ports.append(port())
        port(size=1)
        ports.append(port())
        connection.close()
        server.shutdown()
    assert (ports[0] == ports[1], len(set(ports))) == (True, 3)
