"""Where mounts lie. The kernel's table tells, since a comparison of devices misses bind mounts."""

from __future__ import annotations

from pathlib import Path

from .disk import AnyPath, Disk


def place_of(disk: Disk, path: AnyPath) -> Path:
    """Where the entry itself lies: the links that lead to it are resolved, and it is not."""
    entry = Path(path)
    return disk.resolve(entry.parent) / entry.name


def within(disk: Disk, *paths: Path) -> list[str]:
    """The mount points at or below those entries."""
    places = tuple(f"{place_of(disk, path)}/" for path in paths)
    return [point for point in disk.mount_points() if f"{point}/".startswith(places)]


def holding(disk: Disk, path: str) -> str:
    """The mount point of the file system that `path` leads to."""
    place = disk.resolve(path)
    return max((point for point in disk.mount_points() if place.is_relative_to(point)), key=len, default="/")
