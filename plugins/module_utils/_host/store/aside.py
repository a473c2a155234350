"""Old data is moved aside. It stays until `reset`, its retention, or the retirement of a key in it."""

from __future__ import annotations

import calendar
import contextlib
import errno
import os
import time
from pathlib import Path

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model import state
from ..._core.model.record import Record
from ..host import Host
from ..linux import files, mounts
from ..linux.disk import Disk

NAMES = (f"*-{'[0-9]' * 8}T{'[0-9]' * 6}Z-????",)


def _new_path(host: Host, name: str) -> Path:
    return files.directory(host.disk, layout.ASIDE) / f"{name}-{host.clock.stamp()}-{os.urandom(2).hex()}"


def kind_and_time(path: Path) -> tuple[str, float]:
    """Reads the name, since a move keeps a file's own time."""
    kind, stamp, _ = path.name.rsplit("-", 2)
    return kind, calendar.timegm(time.strptime(stamp, "%Y%m%dT%H%M%SZ"))


def stamp_of(path: Path) -> str:
    return path.name.rsplit("-", 2)[1]


def entries(host: Host, kind: str) -> list[Path]:
    return [path for path in files.matching(host.disk, layout.ASIDE, NAMES) if path.name.rsplit("-", 2)[0] == kind]


def record_in(host: Host, folder: Path) -> Record | None:
    """Returns the public record of a config revision or of etcd's data, or None if missing or damaged."""
    with contextlib.suppress(KeelError):
        return formats.loads(Record, host.disk.read(folder / state.TRUST_FILE), state.TRUST_FILE)
    return None


def _copy_entry(disk: Disk, source: Path, target: Path) -> None:
    if link := disk.link_target(source):
        disk.symlink(target, link)
        return
    if disk.is_directory(source):
        disk.make_directory(target, 0o700)
        for entry in disk.glob(source, "*"):
            _copy_entry(disk, entry, target / entry.name)
    else:
        disk.copy(source, target)
    disk.sync(target)


def _copy(disk: Disk, source: Path, target: Path) -> None:
    """Leaves a whole, synced copy or none."""
    try:
        _copy_entry(disk, disk.resolve(source), target)
        disk.sync(target.parent)
    except OSError as error:
        files.remove(disk, target)
        raise KeelError(
            f"{source} cannot be copied to {layout.ASIDE}: {error.strerror}. It stays where it is. {files.MAKE_ROOM}"
        ) from None


def _move(disk: Disk, source: Path, target: Path) -> None:
    if mounted := mounts.within(disk, source):
        raise KeelError(f"{source} cannot be moved aside, because {mounted[0]} is a mount. Unmount it, and run again.")
    try:
        disk.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy(disk, source, target)
        # The source is renamed first, so that no interruption leaves half of it to be taken for the whole.
        nameless = files.beside(disk, source)
        files.remove(disk, nameless)
        disk.rename(source, nameless)
        files.remove(disk, nameless)
    for folder in (target.parent, source.parent):
        disk.sync(folder)


def copy(host: Host, source: Path, name: str) -> None:
    _copy(host.disk, source, _new_path(host, name))


def move(host: Host, path: str) -> None:
    if host.disk.exists(path):
        _move(host.disk, Path(path), _new_path(host, Path(path).name))


def move_etcd_data(host: Host) -> None:
    """Moves damaged data too. The directory stays, since it may be a link or a disk of its own."""
    member = Path(layout.ETCD_DATA, "member")
    if host.disk.exists(member):
        entry = files.directory(host.disk, _new_path(host, "etcd"))
        if trust := host.disk.read(layout.current(state.TRUST_FILE)):
            # The record tells later whether a key in this data has been retired since.
            files.write(host.disk, entry / state.TRUST_FILE, trust)
        _move(host.disk, member, entry / member.name)
