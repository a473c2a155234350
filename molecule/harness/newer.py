"""Versions to upgrade to."""

import json
from pathlib import Path

from . import lab


def offer_newer_etcd(cluster):
    """Beside the lab's artifacts. Returns its version."""
    programs, ours = lab.newer_etcd(), cluster.directory / "artifacts"
    version = lab.run(programs / "etcd", "--version").stdout.split()[2]
    theirs = Path(json.loads(lab.vars_file().read_text())["keel_artifacts_dir"])
    (architecture,) = (path.name for path in (theirs / "images").iterdir())
    (ours / f"etcd/v{version}").mkdir(parents=True)
    (ours / f"etcd/v{version}" / architecture).symlink_to(programs)
    for name in ("kubernetes", "images"):
        (ours / name).symlink_to(theirs / name)
    cluster.variables.update(keel_artifacts_dir=str(ours), keel_etcd_version=version)
    return version


def offer_kubernetes(cluster, version):
    """Beside the lab's artifacts."""
    ours, theirs = cluster.directory / version, Path(json.loads(lab.vars_file().read_text())["keel_artifacts_dir"])
    (architecture,) = (path.name for path in (theirs / "images").iterdir())
    (ours / f"kubernetes/v{version}").mkdir(parents=True)
    (ours / f"kubernetes/v{version}" / architecture).symlink_to(lab.kubernetes(version))
    for path in (*theirs.glob("kubernetes/*"), theirs / "etcd", theirs / "images"):
        (ours / path.relative_to(theirs)).symlink_to(path)
    cluster.variables["keel_artifacts_dir"] = str(ours)
