"""Unpacking a layer again needs containerd, so the contracts and the scenarios `outages` and `real_hosts` try that."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import layers


def test_a_file_that_is_cut_short_makes_its_layer_damaged(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/program").write_text("ELF")
    assert layers.compared(tmp_path, {"bin/program": 3, "bin": 0, ".wh.gone": 0}) == {f"{tmp_path}/bin/program": 3}
    assert layers.compared(tmp_path, {"bin/program": 4}) is None


def test_only_the_largest_files_are_samples(tmp_path):
    sizes = {str(size): size for size in range(1, 6)}
    for name, size in sizes.items():
        (tmp_path / name).write_text("x" * size)
    assert list(layers.compared(tmp_path, sizes).values()) == [5, 4, 3]


def test_nothing_outside_the_layer_counts(tmp_path):
    (tmp_path / "fs").mkdir()
    (tmp_path / "fs/etc").symlink_to(tmp_path)
    (tmp_path / "fs/link").symlink_to("etc")
    (tmp_path / "of-host").touch()
    assert layers.compared(tmp_path / "fs", {"etc/of-host": 1, "../of-host": 1, "link": 9}) == {}
