import errno
import os
import shutil
from pathlib import Path

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import revisions

HOST = Host()
OLD, NEW = {"pki/a.key": "old", "gone": "x"}, {"pki/a.key": "new", "units/a.service": "unit"}


def stored():
    return sorted(os.listdir(f"{layout.CONFIG}/sets"))


def test_a_switch_replaces_the_whole_revision():
    assert revisions.read(HOST) == {}
    revisions.switch(HOST, OLD)
    revisions.switch(HOST, NEW)
    assert (revisions.read(HOST), stored()) == (NEW, ["2"])


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_modes_do_not_depend_on_the_umask(umask):
    before = os.umask(umask)
    try:
        revisions.switch(HOST, NEW)
    finally:
        os.umask(before)
    paths = layout.CONFIG, layout.current("pki/a.key"), layout.current("units/a.service")
    assert [os.stat(path).st_mode & 0o777 for path in paths] == [0o700, 0o600, 0o644]


def test_a_switch_that_fails_halfway_leaves_the_old_revision_and_is_cleaned_up(monkeypatch):
    revisions.switch(HOST, OLD)
    create = HOST.disk.create

    def disk_fills(path, *arguments):
        if path.endswith("a.service"):
            raise OSError("No space left on device")
        create(path, *arguments)

    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(HOST.disk, "create", disk_fills)
        revisions.switch(HOST, NEW)
    assert revisions.read(HOST) == OLD
    revisions.switch(HOST, NEW)
    assert (revisions.read(HOST), stored()) == (NEW, ["3"])


def test_the_last_good_revision_outlives_every_other_until_one_passes():
    revisions.switch(HOST, OLD)
    revisions.switch(HOST, {"a": "first try"}, undoable=True)
    revisions.switch(HOST, NEW, undoable=True)
    assert (revisions.is_unverified(HOST), revisions.last_good(HOST)) == (True, OLD)
    revisions.keep(HOST)
    assert (revisions.is_unverified(HOST), revisions.last_good(HOST), revisions.read(HOST), stored()) == (
        False,
        {},
        NEW,
        ["3"],
    )


def test_a_revision_with_other_trust_is_moved_aside():
    for trust, key in (("1", "a"), ("1", "b"), ("2", "c")):
        revisions.switch(HOST, {"trust.json": trust, "ca.key": key})
    assert [path.read_text() for path in Path(layout.ASIDE).glob("*/ca.key")] == ["b"]


def test_a_full_data_disk_keeps_the_old_keys_in_place_and_is_named_once(monkeypatch):
    def full(source, target, **_):
        Path(target).touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    revisions.switch(HOST, {"trust.json": "1", "ca.key": "old", "other.key": "old"})
    with monkeypatch.context() as patched, pytest.raises(KeelError, match="Make room") as caught:
        patched.setattr(shutil, "copyfile", full)
        revisions.switch(HOST, {"trust.json": "2", "ca.key": "new"})
    assert str(caught.value).count("No space left") == 1
    assert (os.listdir(layout.ASIDE), stored()) == ([], ["1", "2"])
    revisions.switch(HOST, {"trust.json": "2", "ca.key": "new"})
    assert [path.read_text() for path in Path(layout.ASIDE).glob("*/ca.key")] == ["old"]


def test_a_file_that_stays_the_same_keeps_its_time_and_its_line_ends():
    revisions.switch(HOST, {"units/a": "one\r\n", "b": "old"})
    before = os.stat(layout.current("units/a"))
    revisions.switch(HOST, {"units/a": "one\r\n", "b": "new"})
    after = os.stat(layout.current("units/a"))
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert revisions.read(HOST) == {"units/a": "one\r\n", "b": "new"}
