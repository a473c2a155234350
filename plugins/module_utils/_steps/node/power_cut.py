"""Recover from the files that a power cut has emptied. Each function returns what it did, for the log."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..._core import layout
from ..._host.host import Host
from ..._host.linux import emptied, files
from ..._host.store import images, node_lock

# A file that is younger may still be about to get its content.
_WRITING_SECONDS = 5
_LOCK_SECONDS = 5


def _drop(host: Host, paths: list[Path]) -> list[str]:
    files.remove(host.disk, *paths)
    return [f"Deleted {path}, which had lost its content" for path in paths]


def _set_store_aside(host: Host, root: str) -> list[str]:
    """containerd syncs its databases, so only a disk that has not kept its word leads here. Nothing is deleted."""
    if not emptied.has_lost_a_database(host.disk, root):
        return []
    host.containers.end_orphans()
    aside = files.directory(host.disk, Path(root, f"io.containerd.damaged-{host.clock.stamp()}"))
    for name in emptied.STORE:
        with contextlib.suppress(FileNotFoundError):
            host.disk.rename(Path(root, name), aside / name)
    return [f"A database of containerd was empty; moved its images and containers to {aside}"]


def before_containerd(host: Host, root: str) -> list[str]:
    return [*_drop(host, emptied.of_cni(host.disk)), *_set_store_aside(host, root)]


def before_kubelet(host: Host) -> list[str]:
    return _drop(host, emptied.of_kubelet(host.disk))


def emptied_cni_files(host: Host) -> list[Path]:
    found = []
    for path in emptied.of_cni(host.disk):
        with contextlib.suppress(FileNotFoundError):
            if abs(host.clock.now() - host.disk.info(path).modified) > _WRITING_SECONDS:
                found.append(path)
    return found


class Recovery:
    """Mends what needs a running containerd, and what a node that was already stuck has missed."""

    def __init__(self, host: Host) -> None:
        self._host = host
        # containerd's configuration is written at each of its starts, and so tells one start from the next.
        self._done_for: float | None = None

    def _images(self) -> list[str]:
        host = self._host
        if not (host.disk.exists(layout.CONTAINERD_CONFIG) and host.network.greets(layout.CONTAINERD_SOCKET)):
            return []
        started = host.disk.info(layout.CONTAINERD_CONFIG).modified
        if started == self._done_for:
            return []
        if lost := images.lost(host):
            with node_lock.held(host, seconds=_LOCK_SECONDS):
                images.import_archives(host, images.new_archives(host))
        self._done_for = started
        done = {"Imported": lost, "Unpacked": host.containers.mend_last_images(started)}
        return [f"{verb} {', '.join(names)} again" for verb, names in done.items() if names]

    def turn(self) -> list[str]:
        return [*_drop(self._host, emptied_cni_files(self._host)), *self._images()]
