import errno

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import files
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk

FULL = OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(("mode", "found"), [(0o640, 0o640), (None, 0o751)])
def test_the_file_has_its_name_only_once_it_is_filled(tmp_path, mode, found):
    path = tmp_path / "new/file"
    with files.replacing(Disk(), path, mode) as written:
        Disk().create(written, "new", 0o751)
        assert not path.exists()
    assert (Disk().read_tree(tmp_path), path.stat().st_mode & 0o777) == ({"new/file": "new"}, found)


@pytest.mark.parametrize(
    ("error", "failure", "raised", "said"),
    [
        (FULL, "It cannot be saved", KeelError, "^It cannot be saved: No space left on device. Make room"),
        (FULL, "", OSError, "No space left"),
        (KeelError("It arrived damaged."), "It cannot be saved", KeelError, "^It arrived damaged"),
    ],
)
def test_a_failure_leaves_the_old_file_and_no_other(tmp_path, error, failure, raised, said):
    (tmp_path / "file").write_text("old")
    with pytest.raises(raised, match=said), files.replacing(Disk(), tmp_path / "file", 0o600, failure) as written:
        written.write_text("half")
        raise error
    assert Disk().read_tree(tmp_path) == {"file": "old"}
