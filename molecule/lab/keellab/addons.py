"""Add-ons that scenarios run. Their images are large, so they are not among the artifacts that every host gets."""

import shlex
from pathlib import Path

from . import containers, sources
from .cache import cached


def promtool() -> Path:
    """A script that runs it with Debian 13's libraries, whatever the machine's are."""
    root = sources.prometheus()
    loader = next(root.glob("usr/lib/*-linux-gnu/ld-linux*"))

    def build(target: Path) -> None:
        command = shlex.join([str(loader), "--library-path", str(loader.parent), str(root / "usr/bin/promtool")])
        (target / "promtool").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (target / "promtool").chmod(0o755)

    return cached("promtool", root, build) / "promtool"


def images() -> Path:
    """A directory with prometheus.tar."""
    program, debian = sources.prometheus() / "usr/bin/prometheus", sources.debian_tools()

    def build(target: Path) -> None:
        # curl brings the C library along.
        files = {**containers.curl_files(debian), "prometheus": program.read_bytes()}
        containers.write_archive(
            target / "prometheus.tar", "lab.local/prometheus:1", files, {"Entrypoint": ["/prometheus"]}
        )

    return cached("addons", (program, debian, Path(__file__).read_text()), build)
