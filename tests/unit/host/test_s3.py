import http.server
import threading

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import NodeSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import s3

CHOICE = "AWS_REQUEST_CHECKSUM_CALCULATION"


class OlderStore(http.server.BaseHTTPRequestHandler):
    """It refuses the checksums that boto3 adds by default: a trailer over TLS, and a header without."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        refused = any("checksum" in name.lower() or "trailer" in name.lower() for name in self.headers)
        if not refused:
            self.server.objects[self.path] = body
        self.send_response(400 if refused else 200)
        self.send_header("Content-Length", "0")
        self.send_header("Connection", "close")
        self.end_headers()


@pytest.fixture
def upload(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"})
    (tmp_path / "a.db").write_bytes(b"snapshot")
    with http.server.HTTPServer(("127.0.0.1", 0), OlderStore) as server:
        server.objects = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = NodeSettings(s3_url="s3://bucket/prod", s3_endpoint=f"http://127.0.0.1:{server.server_port}")

        def send():
            s3.Storage(settings, s3.Keys("access", "secret")).upload(tmp_path / "a.db")
            return server.objects

        yield send
        server.shutdown()


def test_a_store_that_refuses_checksums_takes_the_snapshot(upload):
    assert upload() == {"/bucket/prod/a.db": b"snapshot"}


def test_a_refusal_names_the_snapshot(upload, monkeypatch):
    monkeypatch.setenv(CHOICE, "when_supported")
    with pytest.raises(KeelError, match=r"Copying the snapshot to s3://bucket/prod/a\.db failed.*400"):
        upload()
