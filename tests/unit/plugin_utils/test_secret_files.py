import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _secret_files


def test_the_file_and_its_earlier_content_are_private(tmp_path):
    path = tmp_path / "token"
    path.write_text("old")
    path.chmod(0o644)
    kept = _secret_files.write(path, "new", keep_old=True)
    assert [(each.read_text(), each.stat().st_mode & 0o777) for each in (path, kept)] == [
        ("new", 0o600),
        ("old", 0o600),
    ]


def test_no_copy_is_made_of_nothing_or_of_our_own(tmp_path):
    path = tmp_path / "new/token"
    _secret_files.write(path, "one", keep_old=True)
    _secret_files.write(path, "two", keep_old=False)
    assert list(path.parent.iterdir()) == [path]


def test_a_link_is_followed_rather_than_replaced(tmp_path):
    (tmp_path / "link").symlink_to("real")
    _secret_files.write(_secret_files.path_of(str(tmp_path / "link")), "new", keep_old=True)
    assert (tmp_path / "real").read_text() == "new"


def test_a_directory_is_refused(tmp_path):
    with pytest.raises(KeelError, match="Name another file"):
        _secret_files.write(tmp_path, "new", keep_old=True)
