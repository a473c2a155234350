"""The archive that `ansible-galaxy collection build` makes of a checkout that has been worked in."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from builders import REPOSITORY

SHIPPED = {"CHANGELOG.md", "LICENSE", "README.md", "awx", "docs", "examples", "meta", "playbooks", "plugins", "roles"}
# What the tools, and the commands in the README and the docs, leave behind.
LITTER = (
    ".venv/bin/python",
    ".git/HEAD",
    ".mypy_cache/cache.db",
    "admin.kubeconfig",
    "awx/context/Containerfile",
    "group_vars/all.yml",
    "inventory.ini",
    "kubekeel-bundle/images/pause.tar",
    "kubekeel-cluster-0.0.1.tar.gz",
    "monday.db",
    "monday.db.age",
    "plugins/modules/__pycache__/join.cpython-311.pyc",
    "prod.token",
    "status.json",
    "token",
    "token.1.bak",
    "token.yml",
)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    work = tmp_path_factory.mktemp("build")
    large = shutil.ignore_patterns(".venv", ".git", ".ansible", ".hypothesis", ".*cache", "__pycache__")
    shutil.copytree(REPOSITORY, work / "checkout", ignore=large)
    for name in LITTER:
        (work / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        (work / "checkout" / name).write_text("litter")
    command = [sys.executable, "checkout/tools/archive.py", "https://git.example.com/kubekeel/cluster"]
    done = subprocess.run(command, cwd=work, input="", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    (path,) = work.glob("kubekeel-cluster-*.tar.gz")
    return path


@pytest.fixture(scope="module")
def files(archive):
    with tarfile.open(archive) as opened:
        return {member.name for member in opened if not member.isdir()}


def test_it_is_small(archive):
    assert archive.stat().st_size < 1 << 20


def test_its_version_is_the_newest_that_its_plugins_name(archive):
    """ansible-galaxy keeps an installed collection that has the same version, and succeeds."""
    text = "".join(path.read_text() for path in (REPOSITORY / "plugins").rglob("*.py"))
    newest = max(re.findall(r"version_added: ([\d.]+)", text), key=lambda each: tuple(map(int, each.split("."))))
    assert archive.name == f"kubekeel-cluster-{newest}.tar.gz"


def test_it_has_no_tests_lab_caches_or_secrets(files):
    assert {name.partition("/")[0] for name in files} == SHIPPED | {"FILES.json", "MANIFEST.json"}
    assert files & set(LITTER) == set()


def test_it_has_all_of_the_product(files):
    sources = (path for top in SHIPPED for path in (REPOSITORY / top).rglob("*") if path.is_file())
    wanted = {str(path.relative_to(REPOSITORY)) for path in sources if "__pycache__" not in path.parts}
    assert "plugins/module_utils/_core/__init__.py" in wanted
    assert {name for name in wanted - files if not name.startswith("awx/context/")} == set()


def imported(archive, folder):
    """ansible-lint runs on the checkout anyway."""
    settings = {"GALAXY_IMPORTER_RUN_ANSIBLE_LINT": "false", "PYTHONPATH": str(REPOSITORY / ".venv/galaxy")}
    return tool(sys.executable, "-m", "galaxy_importer.main", archive, cwd=folder, **settings)


def tool(*command, cwd, **settings):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {
        **{name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")},
        "PATH": path,
        **settings,
    }
    done = subprocess.run(command, cwd=cwd, env=env, input="", capture_output=True, text=True, check=False)
    return done.returncode, done.stdout + done.stderr


def test_galaxy_imports_it(archive, tmp_path):
    status, output = imported(archive, tmp_path)
    assert (status, re.findall(r"(?:WARNING|ERROR).*", output)) == (0, []), output
    result = json.loads((tmp_path / "importer_result.json").read_text())
    documented = {each["content_name"] for each in result["docs_blob"]["contents"] if each["doc_strings"]}
    assert {path.stem for path in (REPOSITORY / "plugins/modules").glob("*.py")} <= documented


def test_antsibull_docs_finds_only_the_fault_that_was_put_in(archive, tmp_path):
    root = tmp_path / "ansible_collections/kubekeel/cluster"
    with tarfile.open(archive) as opened:
        opened.extractall(root)
    module = root / "plugins/modules/claim.py"
    module.write_text(module.read_text().replace("\ndescription:\n", "\ndescription:\n  - See O(no_such_option).\n", 1))
    options = ("--plugin-docs", "--validate-collection-refs=self", "--skip-rstcheck")
    status, output = tool("antsibull-docs", "lint-collection-docs", *options, root, cwd=tmp_path)
    assert (status, ["no_such_option" in line for line in output.splitlines()]) == (3, [True]), output
