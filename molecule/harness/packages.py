"""Which node package hosts run, and collections whose package is another."""

import shutil
import tempfile
from pathlib import Path

from . import lab
from .cluster import each


def running(*hosts):
    """Returns the paths of the packages that the hosts' sync services run."""
    ask = "tr '\\0' '\\n' </proc/$(systemctl show -P MainPID kubekeel-sync)/cmdline | grep pyz || true"
    return {text.strip() for text in each(hosts, ask).values()}


def altered(directory, code):
    """Returns a collections path with a copy of this checkout, whose node package runs `code` before all else."""
    root = Path(tempfile.mkdtemp(dir=directory))
    target = root / "ansible_collections/kubekeel/cluster"
    for name in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(lab.CHECKOUT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(lab.CHECKOUT / "galaxy.yml", target)
    with (target / "plugins/module_utils/_node/__init__.py").open("a") as stream:
        stream.write(code)
    return root
