"""The image archives on this host, and which of them containerd has imported."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from ..._core import layout
from ..host import Host
from ..linux import files


def _imported(host: Host) -> list[str]:
    return list(json.loads(host.disk.read(layout.IMPORTED_IMAGES) or "[]"))


def new_archives(host: Host) -> tuple[str, ...]:
    imported, found = _imported(host), host.disk.glob(layout.IMAGES, "[!.]*")
    return tuple(path.name for path in found if path.name not in imported and not host.disk.is_directory(path))


def import_archives(host: Host, names: Sequence[str]) -> None:
    host.containers.import_archives([Path(layout.IMAGES, name) for name in names])
    files.write(host.disk, layout.IMPORTED_IMAGES, json.dumps([*_imported(host), *names]))
