"""The host's mounts. Unlike a comparison of devices, the kernel's table also shows bind mounts."""

from __future__ import annotations

import os
import re
from pathlib import Path


def points() -> list[str]:
    """With every link resolved, in the order in which they were mounted."""
    escaped = (line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n") if line)
    return [os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), each)) for each in escaped]


def place_of(path: str | Path) -> Path:
    """Where the entry itself lies: the links that lead to it are resolved, and it is not."""
    return Path(os.path.realpath(Path(path).parent), Path(path).name)


def within(*paths: Path) -> list[str]:
    """The mount points at or below those entries."""
    places = tuple(f"{place_of(path)}/" for path in paths)
    return [point for point in points() if f"{point}/".startswith(places)]


def holding(path: str) -> str:
    """The mount point of the file system that `path` leads to."""
    place = Path(os.path.realpath(path))
    return max((point for point in points() if place.is_relative_to(point)), key=len, default="/")
