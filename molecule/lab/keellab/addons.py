"""Add-ons that scenarios run. Their images are large, so they are not among the artifacts that every host gets."""

import shlex
from pathlib import Path

from . import containers, sources
from .cache import cached

_TRAEFIK = "3.7.1"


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
    """A directory with traefik.tar and prometheus.tar."""
    programs = {"traefik": sources.traefik(_TRAEFIK), "prometheus": sources.prometheus() / "usr/bin"}
    debian = sources.debian_tools()

    def build(target: Path) -> None:
        for name, folder in programs.items():
            # curl brings the C library along.
            files = {**containers.curl_files(debian), name: (folder / name).read_bytes()}
            containers.write_archive(target / f"{name}.tar", f"lab.local/{name}:1", files, {"Entrypoint": [f"/{name}"]})

    return cached("addons", (programs, debian, Path(__file__).read_text()), build)
