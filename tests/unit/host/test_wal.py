"""Segments of etcd's log are deleted only as far as a running etcd has released them."""

import contextlib
import fcntl
import struct
from pathlib import Path

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import wal
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host

STARTS = (0, 100, 200, 300)


@pytest.fixture
def segments(tmp_path, monkeypatch):
    monkeypatch.setattr(wal, "_WAL", str(tmp_path))
    monkeypatch.setattr(wal, "_SNAP", str(tmp_path))
    paths = [Path(tmp_path, f"{number:016x}-{start:016x}.wal") for number, start in enumerate(STARTS)]
    for path in paths:
        path.touch()
    return paths


@pytest.mark.parametrize(
    ("first_needed", "index", "left"),
    [(0, 999, STARTS), (2, 999, STARTS[2:]), (3, 999, STARTS[3:]), (3, 199, STARTS[2:]), (4, 999, STARTS)],
    ids=["all needed", "two released", "all released", "only the old ones", "etcd is stopped"],
)
def test_only_released_segments_go(segments, first_needed, index, left):
    with contextlib.ExitStack() as etcd:
        for path in segments[first_needed:]:
            lock = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
            fcntl.fcntl(etcd.enter_context(path.open("wb")), fcntl.F_OFD_SETLK, lock)
        wal.drop_up_to(Host(), index)
    assert tuple(wal.starts(Host())) == left


def test_what_crashes_have_left_goes_and_a_snapshot_on_its_way_stays(segments, tmp_path):
    kept = ["db", f"{500:016x}.snap.db", f"{2:016x}-{9:016x}.snap"]
    for name in (*kept, f"{9:016x}.snap.db", "tmp123", f"{segments[0].name}.broken"):
        (tmp_path / name).touch()
    wal.drop_strays(Host(), 400)
    assert {path.name for path in tmp_path.iterdir()} == {*kept, *(path.name for path in segments)}
