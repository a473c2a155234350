"""One pass over what etcd sends saves, checks and seals it."""

import hashlib
import io
import random
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups import age
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import handover, snapshots

DATABASE = random.Random(0).randbytes(3 * 65536 - 32)
WHOLE = DATABASE + hashlib.sha256(DATABASE).digest()


@pytest.fixture(autouse=True)
def cheap(monkeypatch):
    monkeypatch.setattr(age, "WORK", 1)


def save(folder, *attempts, size=32768):
    def send(stream, _seconds):
        for data in attempts:
            stream.seek(0)
            stream.truncate()
            for at in range(0, len(data), size):
                stream.write(data[at : at + size])

    with handover.sealing(Disk(), folder / "sealed", "token") as copy:
        digest = snapshots.write(Disk(), SimpleNamespace(snapshot=send), folder / "plain", copy)
    return digest, copy.sha256


def opened(sealed):
    found = age.Opened(io.BytesIO(sealed), len(sealed), ["token"])
    return found.read(0, found.size)


@pytest.mark.parametrize("size", [31, 32768, 65536, 100_000, len(WHOLE) - 5])
@pytest.mark.parametrize("broken_off", [(), (bytes(300_000),)], ids=["at once", "from the second member"])
def test_both_files_are_whole(tmp_path, size, broken_off):
    digests = save(tmp_path, *broken_off, WHOLE, size=size)
    plain, sealed = ((tmp_path / name).read_bytes() for name in ("plain", "sealed"))
    assert plain == opened(sealed) == WHOLE
    assert digests == (hashlib.sha256(plain).hexdigest(), hashlib.sha256(sealed).hexdigest())


@pytest.mark.parametrize("data", [b"", WHOLE[:-1], b"!" + WHOLE[1:]], ids=["empty", "cut", "changed"])
def test_a_wrong_checksum_leaves_no_snapshot_and_no_copy_that_opens(tmp_path, data):
    with pytest.raises(KeelError, match="fails its checksum"):
        save(tmp_path, data)
    assert not list(tmp_path.glob("*plain*"))
    with pytest.raises(age.DamagedError):
        opened((tmp_path / "sealed").read_bytes())


def test_a_copy_that_does_not_fit_names_its_own_directory():
    disk = SimpleNamespace(create=lambda *_: None, open=lambda _, mode: Disk().open("/dev/full", mode))
    with (
        pytest.raises(KeelError, match="cannot be written to /ansible: No space left"),
        handover.sealing(disk, Path("/ansible/sealed"), "token"),
    ):
        pass
