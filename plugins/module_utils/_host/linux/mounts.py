"""Reads the kernel's mount table, since comparing devices misses bind mounts."""

from __future__ import annotations

from pathlib import Path

from .disk import AnyPath, Disk


def place_of(disk: Disk, path: AnyPath) -> Path:
    """Resolves the links that lead to the entry, but not the entry itself."""
    entry = Path(path)
    return disk.resolve(entry.parent) / entry.name


def within(disk: Disk, *paths: Path) -> list[str]:
    places = tuple(f"{place_of(disk, path)}/" for path in paths)
    return [point for point in disk.mount_points() if f"{point}/".startswith(places)]


def holding(disk: Disk, path: str) -> str:
    place = disk.resolve(path)
    return max((point for point in disk.mount_points() if place.is_relative_to(point)), key=len, default="/")
