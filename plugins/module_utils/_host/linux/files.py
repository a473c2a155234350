"""Writes here survive a power cut, and deletions take nothing else along."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError
from . import mounts
from .disk import AnyPath, Disk

MAKE_ROOM = "Make room there or repair that disk, and run again."


def sha256(disk: Disk, path: AnyPath) -> str:
    digest = hashlib.sha256()
    with disk.open(path, "rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def directory(disk: Disk, path: AnyPath, mode: int = 0o700) -> Path:
    """Applies `mode` whatever the umask. Missing parents are open to all, unless they are ours alone."""
    found = Path(path)
    if disk.is_directory(found):
        return found
    if disk.link_target(found) and not disk.exists(found):
        directory(disk, disk.resolve(found), mode)
    else:
        directory(disk, found.parent, 0o755)
        disk.make_directory(found, 0o700 if str(found) in (layout.CONFIG, layout.DATA) else mode)
        disk.sync(found.parent)
    return found


def beside(disk: Disk, path: AnyPath) -> Path:
    """Returns where a file is written before it replaces `path`."""
    target = Path(path)
    directory(disk, target.parent, 0o755)
    return target.with_name(f".{target.name}.new")


def commit(disk: Disk, written: Path, path: AnyPath, mode: int | None) -> None:
    if mode is not None:
        disk.set_mode(written, mode)
    disk.sync(written)
    disk.rename(written, path)
    disk.sync(Path(path).parent)


@contextlib.contextmanager
def replacing(disk: Disk, path: AnyPath, mode: int | None, failure: str = "") -> Iterator[Path]:
    """Yields a file to fill, which takes the place of `path` if the block succeeds, and is deleted if not.

    A failed write does not tell which file it was, so `failure` may start a message that does.
    """
    written = beside(disk, path)
    try:
        yield written
        commit(disk, written, path, mode)
    except BaseException as error:
        with contextlib.suppress(OSError):
            disk.remove_file(written)
        if failure and isinstance(error, OSError):
            raise KeelError(f"{failure}: {error.strerror}. {MAKE_ROOM}") from None
        raise


def write(disk: Disk, path: AnyPath, text: str, mode: int = 0o600) -> None:
    with replacing(disk, path, mode) as written:
        disk.create(written, text, mode)


def link(disk: Disk, path: AnyPath, target: str) -> None:
    if disk.link_target(path) != target:
        written = beside(disk, path)
        disk.remove_file(written)
        disk.symlink(written, target)
        disk.rename(written, path)
        disk.sync(written.parent)


def _remove(disk: Disk, path: Path, mounted: Collection[str]) -> None:
    if str(path) in mounted:
        return
    if disk.link_target(path) or not disk.is_directory(path):
        disk.remove_file(path)
    elif any(point.startswith(f"{path}/") for point in mounted):
        for entry in disk.glob(path, "*"):
            _remove(disk, entry, mounted)
    else:
        disk.remove_tree(path)


def remove(disk: Disk, *paths: AnyPath) -> None:
    """Follows no link and enters no mount. A mount stays, and so do the directories that lead to it."""
    present = [mounts.place_of(disk, path) for path in paths if disk.exists(path) or disk.link_target(path)]
    mounted = set(mounts.within(disk, *present)) if present else set()
    for path in present:
        _remove(disk, path, mounted)


def unlink(disk: Disk, path: AnyPath) -> None:
    """Undoes `link`, also one that was killed before the link was in its place."""
    remove(disk, beside(disk, path), path)


def matching(disk: Disk, folder: str, patterns: Iterable[str]) -> list[Path]:
    return list(dict.fromkeys(path for pattern in patterns for path in disk.glob(folder, pattern)))


def clear(disk: Disk, folder: str, patterns: Iterable[str]) -> None:
    """Deletes the matching entries in pattern order, and then the folder if it is plain and empty.

    The folder may be a link or a mount that holds other files too.
    """
    remove(disk, *matching(disk, folder, patterns))
    with contextlib.suppress(OSError):
        disk.remove_empty_directory(folder)
