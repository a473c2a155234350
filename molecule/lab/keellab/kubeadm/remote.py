"""Commands and files on a lab host."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from .. import ssh
from ..hosts import Host
from ..system import LabError, call


def run(host: Host, script: str, stdin: str = "") -> str:
    return call(*ssh.command(host, script), stdin=stdin)


def send(host: Host, script: str, source: Path) -> None:
    with source.open("rb") as stream:
        done = subprocess.run(ssh.command(host, script), stdin=stream, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"`{script}` failed on {host.name}:\n{done.stderr}")


def write(host: Host, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        run(host, f"mkdir -p {Path(path).parent} && cat >{path}", text)
