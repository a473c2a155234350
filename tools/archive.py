"""Build the collection's archive. Galaxy demands the repository's URL, which only the publisher knows."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]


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
        return subprocess.run([*build, "--output-path", arguments.output_path, str(copy)], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
