"""The released collection, from this repository's history."""

import subprocess

from . import lab

COMMIT = "abc7064"


def unpack(directory):
    """Returns a collections path that holds it."""
    root = directory / "released"
    target = root / "ansible_collections/kubekeel/cluster"
    target.mkdir(parents=True)
    archive = subprocess.run(["git", "archive", COMMIT], cwd=lab.CHECKOUT, capture_output=True)
    assert archive.returncode == 0, f"{archive.stderr.decode()}A shallow clone needs: git fetch --unshallow"
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True)
    return root
