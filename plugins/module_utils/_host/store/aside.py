"""Old data is moved aside, never deleted."""

from __future__ import annotations

import errno
import os
import shutil
import time
from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError
from ..linux import files, mounts

NAMES = ("*-????????T??????Z-????",)


def _new_path(name: str) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    return files.directory(layout.ASIDE) / f"{name}-{stamp}-{os.urandom(2).hex()}"


def _copy_file(source: str | Path, target: str | Path) -> None:
    """shutil would go on after an OSError, and then list one for every file."""
    try:
        shutil.copy2(source, target)
        files.sync(target)
    except OSError as error:
        raise KeelError(
            f"{source} cannot be copied to {layout.ASIDE}: {error.strerror}. It stays where it is. {files.MAKE_ROOM}"
        ) from None


def _copy(source: Path, target: Path) -> None:
    """Whole and on the disk, or not at all."""
    try:
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, copy_function=_copy_file)
        else:
            _copy_file(source, target)
        for folder in (*(each for each, _, _ in os.walk(target)), str(target.parent)):
            files.sync(folder)
    except (KeelError, OSError):
        files.remove(target)
        raise


def _move(source: Path, target: Path) -> None:
    if mounted := mounts.within(source):
        raise KeelError(f"{source} cannot be moved aside, because {mounted[0]} is a mount. Unmount it, and run again.")
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy(source, target)
        # It loses its name first, so that no interruption leaves half of it to be taken for the whole.
        files.remove(files.beside(source))
        files.remove(source.rename(files.beside(source)))
    for folder in (target.parent, source.parent):
        files.sync(folder)


def copy(source: Path, name: str) -> None:
    _copy(source, _new_path(name))


def move(path: str) -> None:
    if os.path.exists(path):
        _move(Path(path), _new_path(Path(path).name))


def move_etcd_data() -> None:
    """Also what is left of damaged data. The directory stays, since it may be a link or a disk of its own."""
    member = Path(layout.ETCD_DATA, "member")
    if member.exists():
        _move(member, files.directory(_new_path("etcd")) / member.name)
