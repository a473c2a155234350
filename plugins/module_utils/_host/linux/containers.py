"""containerd's images and containers."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from . import commands, files, systemd

_CTR = ("ctr", "--address", layout.CONTAINERD_SOCKET, "--namespace", "k8s.io")


def _imported() -> list[str]:
    return list(json.loads(files.read(layout.IMPORTED_IMAGES) or "[]"))


def new_archives() -> tuple[str, ...]:
    imported = _imported()
    return tuple(
        sorted(path.name for path in Path(layout.IMAGES).glob("[!.]*") if path.is_file() and path.name not in imported)
    )


def _images() -> set[str]:
    return set(commands.run(*_CTR, "images", "list", "--quiet").split())


def import_archives(names: Sequence[str]) -> None:
    before = _images()
    for name in names:
        commands.run(*_CTR, "images", "import", f"{layout.IMAGES}/{name}", timeout=900)
    # Kubelet must not collect them: there may be no registry to pull them from again.
    for image in _images() - before:
        if not image.startswith("sha256:"):
            commands.run(*_CTR, "images", "label", image, "io.cri-containerd.pinned=pinned")
    files.write(layout.IMPORTED_IMAGES, json.dumps([*_imported(), *names]))


def kill_all() -> None:
    """Ends containerd, its shims and every container."""
    containerd = units.service(units.CONTAINERD)
    # Shims outlive containerd in its control group, and systemd signals that only while the unit runs.
    systemd.act("start", [containerd])
    for unit in ("kubepods.slice", containerd):
        commands.attempt("systemctl", "kill", "--signal=KILL", unit)
    systemd.act("stop", [containerd, "kubepods.slice"])
