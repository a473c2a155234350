"""A data disk that fills while a snapshot is taken or opened."""

import errno
import os
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import scratch as scratch_etcd
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import files
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import snapshots


def test_a_snapshot_that_does_not_fit_names_its_directory_and_leaves_the_older_ones():
    def fill(stream, _seconds):
        stream.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    files.write(Disk(), snapshots.path_of("older"), "whole")
    with pytest.raises(KeelError, match=r"No space left on device\. Make room") as caught:
        snapshots.save(Disk(), SimpleNamespace(snapshot=fill), snapshots.path_of("newer"))
    assert layout.SNAPSHOTS in str(caught.value)
    assert {path.name: path.read_text() for path in Path(layout.SNAPSHOTS).iterdir()} == {"older.db": "whole"}


def test_an_etcd_that_dies_while_it_opens_a_snapshot_is_explained_by_its_log():
    last_words = "write scratch/member/snap/db: no space left on device"
    host = Host(
        systemd=SimpleNamespace(act=lambda *_: None, journal=lambda _: last_words),
        etcd=SimpleNamespace(unpack=lambda *_: None, isolated=lambda *_: nullcontext(SimpleNamespace(disarm=list))),
    )
    database = Path(layout.RESTORE, "snapshot.db")
    files.write(Disk(), database, "data")
    with (
        pytest.raises(KeelError, match=last_words) as caught,
        scratch_etcd.serving(host, "3.5.16", database, database.parent),
    ):
        raise UnreachableError("no connection, or no quorum")
    assert layout.RESTORE in str(caught.value)
    assert "quorum" not in str(caught.value)
