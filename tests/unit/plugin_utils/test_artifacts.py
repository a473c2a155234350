import hashlib

from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _artifacts


def test_a_file_is_read_once_in_a_run_unless_it_changes(tmp_path, monkeypatch):
    path, reads, sha256 = tmp_path / "kubelet", [], _artifacts.files.sha256
    monkeypatch.setattr(_artifacts.files, "sha256", lambda *arguments: reads.append(1) or sha256(*arguments))
    for content in (b"first", b"the second"):
        path.write_bytes(content)
        assert {_artifacts.checksum(path), _artifacts.checksum(path)} == {hashlib.sha256(content).hexdigest()}
    assert len(reads) == 2
