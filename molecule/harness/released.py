"""The released collection, from this repository's history."""

import subprocess

from . import lab

COMMIT = "abc7064"
# The last release in which a reset deleted all of containerd's data, and a former server kept its keys.
SECOND = "d63a6d9"


def unpack(directory, commit=COMMIT):
    """Returns a collections path that holds it."""
    root = directory / f"released-{commit}"
    target = root / "ansible_collections/kubekeel/cluster"
    target.mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=lab.CHECKOUT, capture_output=True)
    assert archive.returncode == 0, f"{archive.stderr.decode()}A shallow clone needs: git fetch --unshallow"
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True)
    return root
