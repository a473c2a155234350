"""Services run the node package's bytecode, and only if it is that of this Python."""

import importlib.util
import subprocess
import sys

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux.disk import Disk
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import bytecode, node_package
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _node_package

# Prints each file that is compiled.
WATCHED = """
import sys
sys.addaudithook(lambda event, given: event == "compile" and print(given[1]))
sys.path.insert(0, sys.argv[1])
"""
AS_A_SERVICE = WATCHED + "from kubekeel._core.model import tokens"


def run(script, *arguments):
    done = subprocess.run([sys.executable, "-I", "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def installed(folder, *, compiled=True):
    package = folder / "node.pyz"
    package.write_bytes(_node_package.content())
    if compiled:
        with package.open("r+b") as stream:
            bytecode.add(stream, str(package))
    return package


def test_a_service_compiles_nothing(tmp_path):
    assert "tokens.py" in run(AS_A_SERVICE, installed(tmp_path, compiled=False))
    assert "node.pyz" not in run(AS_A_SERVICE, installed(tmp_path))


def test_the_package_is_still_a_program(tmp_path):
    package = installed(tmp_path)
    assert package.read_bytes().startswith(b"#!")
    done = subprocess.run([sys.executable, "-I", package, "--help"], capture_output=True, text=True, check=True)
    assert "usage: kubekeel" in done.stdout


def test_another_pythons_bytecode_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "MAGIC_NUMBER", b"\0\0\r\n")
    package = installed(tmp_path)
    assert "tokens.py" in run(AS_A_SERVICE, package)


def test_an_installed_package_gives_back_the_bytes_that_were_shipped(tmp_path):
    assert node_package.as_shipped(Disk(), str(installed(tmp_path))) == _node_package.content()


def test_the_package_has_room_to_grow_within_what_agents_download():
    assert 4 * len(_node_package.content()) < protocol.MAX_ANSWER
