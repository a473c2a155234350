import io
import tarfile

from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import layers


def layer(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def test_files_that_a_power_cut_emptied_are_written_again(tmp_path):
    program = tmp_path / "fs/bin/program"
    program.parent.mkdir(parents=True)
    program.touch()
    program.chmod(0o4755)
    sizes = layers.mend(layer(tmp_path / "blob", {"./bin/program": b"ELF"}), tmp_path / "fs")
    assert (program.read_bytes(), program.stat().st_mode & 0o7777) == (b"ELF", 0o4755)
    assert sizes == {str(program): 3}


def test_nothing_outside_the_layer_is_written(tmp_path):
    (tmp_path / "fs").mkdir()
    (tmp_path / "fs/etc").symlink_to(tmp_path)
    (tmp_path / "of-host").write_text("kept")
    assert not layers.mend(layer(tmp_path / "blob", {"etc/of-host": b"x", "../of-host": b"x"}), tmp_path / "fs")
    assert (tmp_path / "of-host").read_text() == "kept"


def test_a_view_gives_its_layers_from_the_lowest():
    overlay = {"Type": "overlay", "Source": "overlay", "Options": ["index=off", "lowerdir=/s/2/fs:/s/1/fs"]}
    assert list(map(str, layers.folders([overlay]))) == ["/s/1/fs", "/s/2/fs"]
    assert list(map(str, layers.folders([{"source": "/s/1/fs", "options": ["ro", "rbind"]}]))) == ["/s/1/fs"]
