from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ..._core import layout
from ..linux import files
from ..linux.disk import Disk

_PLACES = ((layout.PROGRAMS, "*/v*/[!.]*"), (layout.IMAGES, "[!.]*"), (layout.PACKAGES, "[!.]*"))


def _noted(disk: Disk) -> dict[str, Any]:
    """Returns each file's size, time and digest at installation. A file without them counts as whole."""
    try:
        return dict(json.loads(disk.read(layout.INSTALLED)))
    except ValueError:
        return {}


def _stamp(disk: Disk, path: str) -> list[float]:
    info = disk.info(path)
    return [info.size, info.modified]


def note(disk: Disk, paths: Collection[str], digest: str = "") -> None:
    """Pass a single file's `digest` to avoid reading it again."""
    if paths:
        kept = {path: each for path, each in _noted(disk).items() if disk.exists(path)}
        new = {path: [_stamp(disk, path), digest or files.sha256(disk, path)] for path in paths}
        files.write(disk, layout.INSTALLED, json.dumps({**kept, **new}))


def digest(disk: Disk, path: str) -> str:
    """Returns the SHA-256 that the file had when it was installed, so that a copy of a rotted file is noticed."""
    noted = _noted(disk).get(path)
    return str(noted[1]) if noted else files.sha256(disk, path)


def whole(disk: Disk) -> set[str]:
    """Hashes only files that were written to, since hashing all takes seconds."""
    found, noted = {str(path) for folder, pattern in _PLACES for path in disk.glob(folder, pattern)}, _noted(disk)
    return found - {
        path
        for path, (stamp, digest) in noted.items()
        if path in found and stamp != _stamp(disk, path) and digest != files.sha256(disk, path)
    }


def unlinked_plugins(disk: Disk) -> list[Path]:
    """Returns the distribution's CNI plugins that containerd does not find. An add-on's plugin stays."""
    packaged = {each.name: each for folder in layout.PACKAGED_PLUGINS for each in disk.glob(folder, "*")}
    return [path for name, path in packaged.items() if not disk.exists(f"{layout.CNI_PLUGINS}/{name}")]
