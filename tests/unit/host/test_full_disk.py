"""A data disk that fills while a snapshot is taken or opened."""

import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import scratch as scratch_etcd
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import files
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import snapshots


def test_a_snapshot_that_does_not_fit_names_its_directory_and_leaves_the_older_ones():
    def fill(stream, _seconds):
        stream.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    files.write(snapshots.path_of("older"), "whole")
    with pytest.raises(KeelError, match=r"No space left on device\. Make room") as caught:
        snapshots.save(SimpleNamespace(snapshot=fill), "newer")
    assert layout.SNAPSHOTS in str(caught.value)
    assert {path.name: path.read_text() for path in Path(layout.SNAPSHOTS).iterdir()} == {"older.db": "whole"}


def test_an_etcd_that_dies_while_it_opens_a_snapshot_is_explained_by_its_log(monkeypatch):
    last_words = "write scratch/member/snap/db: no space left on device"
    monkeypatch.setattr(scratch_etcd, "Etcd", lambda _: SimpleNamespace(disarm=list, close=lambda: None))
    monkeypatch.setattr(scratch_etcd.commands, "run", lambda *_, **__: "")
    monkeypatch.setattr(scratch_etcd.systemd, "act", lambda *_: None)
    monkeypatch.setattr(scratch_etcd.systemd, "journal", lambda _: last_words)
    database = Path(layout.RESTORE, "snapshot.db")
    files.write(database, "data")
    with pytest.raises(KeelError, match=last_words) as caught, scratch_etcd.serving("3.5.16", database):
        raise UnreachableError("no connection, or no quorum")
    assert layout.RESTORE in str(caught.value)
    assert "quorum" not in str(caught.value)
