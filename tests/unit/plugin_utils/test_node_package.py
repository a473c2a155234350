import io
import os
import shutil
import subprocess
import sys
import zipfile

from builders import REPOSITORY

BUILD = "import sys; from plugins.plugin_utils import _node_package as p; sys.stdout.buffer.write(p.content())"


def built_in(folder):
    return subprocess.run([sys.executable, "-c", BUILD], cwd=folder, capture_output=True, check=True).stdout


def test_another_checkout_builds_the_same_bytes(tmp_path):
    shutil.copytree(REPOSITORY / "plugins", tmp_path / "plugins", ignore=shutil.ignore_patterns("__pycache__"))
    for path in tmp_path.rglob("*.py"):
        os.utime(path, (10**9, 10**9))
        path.chmod(0o700)
    assert built_in(tmp_path) == built_in(REPOSITORY)


def test_it_runs_by_itself(tmp_path):
    package = tmp_path / "node.pyz"
    package.write_bytes(built_in(REPOSITORY))
    done = subprocess.run([sys.executable, "-I", package, "--help"], capture_output=True, text=True, check=True)
    assert "usage: kubekeel" in done.stdout


def test_it_holds_the_files_of_every_folder(tmp_path):
    shutil.copytree(REPOSITORY / "plugins", tmp_path / "plugins", ignore=shutil.ignore_patterns("__pycache__"))
    deep = tmp_path / "plugins/module_utils/_core/one/two/deep.py"
    deep.parent.mkdir(parents=True)
    deep.write_text("DEEP = 1")
    assert zipfile.ZipFile(io.BytesIO(built_in(tmp_path))).read("kubekeel/_core/one/two/deep.py") == b"DEEP = 1"
