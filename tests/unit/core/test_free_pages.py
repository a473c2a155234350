"""The sample was made by etcd 3.5."""

import gzip
import io
import random
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups import bolt
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import NodeSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import restoring
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import scratch
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import snapshots
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store.snapshot_stream import Checksum
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.restore import free_pages
from builders import REPOSITORY

SAMPLE = gzip.decompress((REPOSITORY / "tests/fixtures/format-3/etcd.db.gz").read_bytes())
MIB = 1 << 20


def reader(data):
    return snapshots.reader(io.BytesIO(data))


def content(data):
    return bolt.keys_below(reader(data), "/"), bolt.versions(reader(data))


def cleared(folder, data, pages_in=bolt.pages):
    database = scratch.database(folder)
    database.parent.mkdir(parents=True)
    database.write_bytes(data)
    etcd = SimpleNamespace(pages_in=pages_in, checksum_of=lambda _, path: content(path.read_bytes()))
    free_pages.clear(Host(disk=Disk(), etcd=etcd), "3.5.16", folder, NodeSettings())
    return database.read_bytes()


def test_nothing_stays_in_free_pages_or_past_the_end_and_no_key_changes(tmp_path):
    pages = bolt.pages(reader(SAMPLE))
    data = bytearray(SAMPLE[: pages.size] + b"retired!" * 512)
    for start, end in pages.free():
        data[start:end] = b"retired!" * ((end - start) // 8)
    assert data.count(b"retired!") > 512
    result, checksum = cleared(tmp_path, data), Checksum()
    checksum.update(result)
    assert (b"retired!" in result, checksum.is_right) == (False, True)
    assert content(result) == content(SAMPLE)


def test_a_value_that_was_cleared_by_mistake_is_noticed(tmp_path):
    pages = bolt.pages(reader(SAMPLE))
    used = bytearray(pages.used)
    for page in range(len(used)):
        used[page] &= b"second" not in SAMPLE[page * pages.page_size :][:12]
    with pytest.raises(KeelError, match="changed while its free pages were cleared"):
        cleared(tmp_path, SAMPLE, lambda _: bolt.Pages(pages.page_size, bytes(used)))


def test_damaged_pages_are_refused_or_read_but_never_crash():
    chance, refused = random.Random(0), 0
    for _ in range(200):
        damaged = bytearray(SAMPLE)
        at = chance.randrange(len(SAMPLE) >> 12) * 4096 + chance.randrange(64)
        damaged[at : at + 4] = chance.randbytes(4)
        try:
            bolt.pages(reader(damaged))
        except KeelError:
            refused += 1
    assert 0 < refused < 200


@pytest.mark.parametrize(
    ("size", "free", "quota", "is_worth"),
    [
        (1000, 200, None, False),
        (1000, 300, None, True),
        (20, 19, None, False),
        (20, 19, 24, True),
        (7000, 0, None, True),
        (7000, 0, -1, False),
        (1700, 0, 0, True),
    ],
)
def test_it_defragments_for_much_room_or_for_the_quota(size, free, quota, is_worth):
    stated = {} if quota is None else {"quota-backend-bytes": (str(quota * MIB),)}
    assert restoring.is_worth_defragmenting(size * MIB, free * MIB, NodeSettings(etcd_args=stated)) == is_worth
