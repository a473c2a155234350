import base64
import hashlib
import http.server
import threading
import tracemalloc
from urllib.parse import parse_qs, urlsplit

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import NodeSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import s3

CHOICE = "AWS_REQUEST_CHECKSUM_CALCULATION"
URL = "s3://bucket/prod/a.db.age"


class StrictStore(http.server.BaseHTTPRequestHandler):
    """It wants Content-MD5, as with Object Lock, and refuses the checksums that boto3 adds by default."""

    protocol_version = "HTTP/1.1"

    def _answer(self, status, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Connection": "close", "ETag": "x"}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self):
        size, digest = int(self.headers["Content-Length"]), hashlib.md5()
        for offset in range(0, size, 1 << 16):
            digest.update(self.rfile.read(min(1 << 16, size - offset)))
        refused = any("checksum" in name.lower() or "trailer" in name.lower() for name in self.headers)
        refused |= self.headers["Content-MD5"] != base64.b64encode(digest.digest()).decode()
        refused |= parse_qs(urlsplit(self.path).query).get("partNumber") == [self.server.full_at]
        self.server.calls += [] if refused else [size]
        self._answer(400 if refused else 200)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.append("begin" if self.path.endswith("?uploads") else "complete")
        self._answer(200, b"<Result><UploadId>1</UploadId></Result>")

    def do_DELETE(self):
        self.server.calls.append("abort")
        self._answer(204)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"})
    with http.server.HTTPServer(("127.0.0.1", 0), StrictStore) as server:
        server.calls, server.full_at = [], ""
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        settings = NodeSettings(s3_url="s3://bucket/prod", s3_endpoint=f"http://127.0.0.1:{server.server_port}")
        server.storage = s3.Storage(settings, s3.Keys("access", "secret"))
        yield server
        server.shutdown()


def mebibytes(count):
    return (bytes(1 << 20) for _ in range(count))


def test_a_store_that_wants_md5_and_refuses_checksums_takes_the_snapshot(store):
    store.storage.upload(URL, [b"snap", b"shot"])
    assert store.calls == [8]


def test_a_large_snapshot_goes_in_parts_and_is_never_in_memory(store):
    store.storage.upload(URL, mebibytes(8))
    tracemalloc.start()
    try:
        store.storage.upload(URL, mebibytes(81))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert store.calls == ["begin", 8 << 20, "complete", "begin", *[8 << 20] * 10, 1 << 20, "complete"]
    assert peak < 60 << 20


def test_an_upload_that_fails_gives_its_parts_back(store):
    store.full_at = "2"
    with pytest.raises(KeelError, match="has room"):
        store.storage.upload(URL, mebibytes(20))
    assert store.calls == ["begin", 8 << 20, "abort"]


def test_a_refusal_names_the_snapshot(store, monkeypatch):
    monkeypatch.setenv(CHOICE, "when_supported")
    with pytest.raises(KeelError, match=rf"Copying the snapshot to {URL} failed.*400") as caught:
        store.storage.upload(URL, [b"snapshot"])
    assert not isinstance(caught.value, UnreachableError)
