"""The image archives on this host, and which of them containerd has imported."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from ..._core import layout
from ..host import Host
from ..linux import files


def _names(host: Host, path: str) -> set[str]:
    """A list that is lost only makes the next run import again."""
    try:
        return set(json.loads(host.disk.read(path)))
    except ValueError:
        return set()


def _archives(host: Host) -> list[str]:
    return [path.name for path in host.disk.glob(layout.IMAGES, "[!.]*") if not host.disk.is_directory(path)]


def lost(host: Host) -> list[str]:
    """The images that came from an archive, and that containerd no longer has. None while it does not answer."""
    pinned = _names(host, layout.PINNED_IMAGES)
    if not (pinned and _archives(host) and host.network.greets(layout.CONTAINERD_SOCKET)):
        return []
    return sorted(pinned - host.containers.images())


def new_archives(host: Host) -> tuple[str, ...]:
    imported = set() if lost(host) else _names(host, layout.IMPORTED_IMAGES)
    return tuple(name for name in _archives(host) if name not in imported)


def import_archives(host: Host, names: Sequence[str]) -> None:
    pinned = host.containers.import_archives([Path(layout.IMAGES, name) for name in names])
    files.write(host.disk, layout.PINNED_IMAGES, json.dumps(sorted(pinned)))
    files.write(host.disk, layout.IMPORTED_IMAGES, json.dumps(sorted({*_names(host, layout.IMPORTED_IMAGES), *names})))
