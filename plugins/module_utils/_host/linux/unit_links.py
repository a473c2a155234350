from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..host import Host
from . import files


def _wants(unit: str) -> str:
    return f"{layout.UNITS}/multi-user.target.wants/{unit}"


def is_enabled(host: Host, unit: str) -> bool:
    return host.disk.exists(_wants(unit))


def was_enabled_before(host: Host, unit: str, moment: float) -> bool:
    return bool(host.disk.link_target(_wants(unit))) and host.disk.link_made(_wants(unit)) < moment


def enable(host: Host, unit: str) -> None:
    files.link(host.disk, _wants(unit), f"{layout.UNITS}/{unit}")


def disable(host: Host, unit: str) -> None:
    files.remove(host.disk, _wants(unit))


def link(host: Host, unit: str) -> None:
    """The unit's file is part of the node's config revision, and so switches with it."""
    files.link(host.disk, Path(layout.UNITS, unit), layout.current(f"units/{unit}"))
    enable(host, unit)


def add(host: Host, unit: str) -> None:
    """systemd finds a new unit by itself, so only a known one needs the slow reload."""
    known = host.disk.link_target(Path(layout.UNITS, unit))
    link(host, unit)
    if known:
        host.systemd.reload_definitions()


def unlink(host: Host, unit: str) -> None:
    files.unlink(host.disk, _wants(unit))
    files.unlink(host.disk, Path(layout.UNITS, unit))
