"""Build the collection's archive. Galaxy demands the repository's URL, which only the publisher knows."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]


def _repack(built: Path, target: Path) -> None:
    """ansible-galaxy adds the files in the disk's order, each with its own time. Sorted, they compress better."""
    with tarfile.open(built) as source, tarfile.open(target, "w:gz", format=tarfile.GNU_FORMAT) as packed:
        members = source.getmembers()
        newest = int(max(each.mtime for each in members))
        for member in sorted(members, key=lambda each: each.name):
            member.mtime = newest
            packed.addfile(member, source.extractfile(member))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="the URL of the repository that you publish")
    parser.add_argument("--output-path", default=".", help="the directory for the archive")
    arguments = parser.parse_args()
    if not arguments.repository.startswith(("https://", "http://")):
        parser.error("the repository must be a URL, such as https://git.example.com/kubekeel/cluster")
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(
            ROOT, Path(folder, "cluster"), ignore=shutil.ignore_patterns(".venv", ".git", ".ansible")
        )
        galaxy = {**yaml.safe_load((ROOT / "galaxy.yml").read_bytes()), "repository": arguments.repository}
        (copy / "galaxy.yml").write_text(yaml.safe_dump(galaxy))
        build = [str(Path(sys.executable).with_name("ansible-galaxy")), "collection", "build", "--force"]
        done = subprocess.run([*build, "--output-path", folder, str(copy)], stdout=subprocess.DEVNULL, check=False)
        for built in Path(folder).glob("*.tar.gz"):
            target = Path(arguments.output_path, built.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            _repack(built, target)
            print(f"Wrote {target}")
        return done.returncode


if __name__ == "__main__":
    sys.exit(main())
