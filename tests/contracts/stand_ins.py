"""A download mirror and an S3 store on loopback, for the real adapters to talk to. Both keep their files in memory."""

import contextlib
import hashlib
import http.server
import threading
from urllib.parse import parse_qs, urlsplit

PUBLISHED = "/release/v0.0.1/bin/linux/amd64/kubectl"


class _Store(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def _listing(self, bucket, prefix):
        start = f"{bucket}/{prefix}"
        entries = (
            f"<Contents><Key>{path[len(bucket) + 1 :]}</Key><Size>{len(self.server.files[path])}</Size>"
            f"<LastModified>2026-01-01T00:00:{second:02}Z</LastModified></Contents>"
            for second, path in enumerate(self.server.files)
            if path.startswith(start)
        )
        # S3 lists by name, and not by age.
        return f"<ListBucketResult>{''.join(sorted(entries))}</ListBucketResult>".encode()

    def do_GET(self):
        url = urlsplit(self.path)
        if "prefix" in (query := parse_qs(url.query)):
            self._answer(200, self._listing(url.path.rstrip("/"), query["prefix"][0]))
        else:
            self._answer(200 if url.path in self.server.files else 404, self.server.files.get(url.path, b""))

    def do_HEAD(self):
        self.do_GET()

    def do_PUT(self):
        self.server.files[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(200)

    def do_DELETE(self):
        self.server.files.pop(self.path, None)
        self._answer(204)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving():
    """Yields the URL of both."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Store) as server:
        server.files = {PUBLISHED: b"program", f"{PUBLISHED}.sha256": hashlib.sha256(b"program").hexdigest().encode()}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
