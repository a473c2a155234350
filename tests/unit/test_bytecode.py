"""Services and modules run the node package's bytecode, and only if it is that of their own source."""

import importlib.util
import subprocess
import sys
import zipfile

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import bytecode
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _node_package
from builders import REPOSITORY

UTILS = REPOSITORY / "plugins/module_utils"
# Prints each file that is compiled.
WATCHED = """
import sys
sys.addaudithook(lambda event, given: event == "compile" and print(given[1]))
sys.path.insert(0, sys.argv[1])
"""
AS_A_SERVICE = WATCHED + "from kubekeel._core.model import tokens"
AS_A_MODULE = (
    WATCHED
    + """
from utils._core import layout
layout.COMMAND = sys.argv[2]
from utils import _precompiled
from utils._core.model import tokens
print(getattr(tokens, "EDITED", ""))
"""
)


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


def payload(folder, edit=""):
    """As Ansible sends it."""
    with zipfile.ZipFile(folder / "payload.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("utils/__init__.py", "")
        for path in UTILS.rglob("*.py"):
            text = path.read_text() + (edit if path.name == "tokens.py" else "")
            archive.writestr(f"utils/{path.relative_to(UTILS)}", text)
    return folder / "payload.zip"


def test_a_service_compiles_nothing(tmp_path):
    assert "tokens.py" in run(AS_A_SERVICE, installed(tmp_path, compiled=False))
    assert "node.pyz" not in run(AS_A_SERVICE, installed(tmp_path))


def test_the_package_is_still_a_program(tmp_path):
    package = installed(tmp_path)
    assert package.read_bytes().startswith(b"#!")
    done = subprocess.run([sys.executable, "-I", package, "--help"], capture_output=True, text=True, check=True)
    assert "usage: kubekeel" in done.stdout


def test_a_module_compiles_only_what_differs_from_the_node_package(tmp_path):
    package = installed(tmp_path)
    assert "tokens.py" not in run(AS_A_MODULE, payload(tmp_path), package)
    told = run(AS_A_MODULE, payload(tmp_path, "EDITED = 'the newer code'\n"), package)
    assert told.count("tokens.py") == 1
    assert "errors.py" not in told
    assert "the newer code" in told


def test_another_pythons_bytecode_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "MAGIC_NUMBER", b"\0\0\r\n")
    package = installed(tmp_path)
    assert "tokens.py" in run(AS_A_SERVICE, package)
    assert "tokens.py" in run(AS_A_MODULE, payload(tmp_path), package)


@pytest.mark.parametrize("state", ["missing", "cut short", "not compiled"])
def test_a_module_needs_no_node_package(tmp_path, state):
    package = installed(tmp_path, compiled=state != "not compiled")
    if state == "missing":
        package.unlink()
    elif state == "cut short":
        package.write_bytes(package.read_bytes()[:1000])
    assert run(AS_A_MODULE, payload(tmp_path), package).count("tokens.py") == 1
