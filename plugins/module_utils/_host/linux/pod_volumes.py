from __future__ import annotations

from pathlib import Path

from ..._core import layout
from .disk import Disk


def _holds_a_file(disk: Disk, volume: Path) -> bool:
    """Empty directories do not count, since kubelet makes one for each subPath. No link is followed."""
    folders = [volume]
    while folders:
        for entry in disk.glob(folders.pop(), "*"):
            if disk.link_target(entry) or not disk.is_directory(entry):
                return True
            folders.append(entry)
    return False


def filled(disk: Disk) -> tuple[str, ...]:
    """Returns the non-empty emptyDir volumes, as POD_UID/NAME."""
    volumes = disk.glob(f"{layout.KUBELET_DATA}/pods", "*/volumes/kubernetes.io~empty-dir/*")
    return tuple(f"{each.parents[2].name}/{each.name}" for each in volumes if _holds_a_file(disk, each))
