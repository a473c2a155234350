"""Files that survive a power cut, and the node lock."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError
from . import commands, mounts

MAKE_ROOM = "Make room there or repair that disk, and run again."


def read(path: str | Path) -> str:
    """A missing file reads as empty."""
    try:
        return Path(path).read_bytes().decode(errors="replace")
    except (FileNotFoundError, NotADirectoryError, ProcessLookupError):
        return ""


def sync(path: str | Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def directory(path: str | Path, mode: int = 0o700) -> Path:
    """Create it with `mode`, whatever the umask. Missing parents are open to all, unless they are ours alone."""
    found = Path(path)
    if found.is_symlink() and not found.exists():
        directory(os.path.realpath(found), mode)
    elif not found.is_dir():
        directory(found.parent, 0o755)
        found.mkdir(exist_ok=True)
        found.chmod(0o700 if str(found) in (layout.CONFIG, layout.DATA) else mode)
        sync(found.parent)
    return found


def beside(path: str | Path) -> Path:
    """Where a file is written before it takes the place of `path`."""
    target = Path(path)
    directory(target.parent, 0o755)
    return target.with_name(f".{target.name}.new")


def commit(written: Path, path: str | Path, mode: int) -> None:
    written.chmod(mode)
    sync(written)
    written.replace(path)
    sync(Path(path).parent)


def create(path: Path, text: str, mode: int = 0o600) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w", encoding="utf-8") as stream:
        os.fchmod(stream.fileno(), mode)
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())


def write(path: str | Path, text: str, mode: int = 0o600) -> None:
    written = beside(path)
    create(written, text, mode)
    commit(written, path, mode)


def link_target(path: str | Path) -> str:
    return os.readlink(path) if os.path.islink(path) else ""


def link(path: str | Path, target: str) -> None:
    if link_target(path) != target:
        written = beside(path)
        written.unlink(missing_ok=True)
        written.symlink_to(target)
        written.replace(path)
        sync(written.parent)


def _remove(path: Path, mounted: Collection[str]) -> None:
    if str(path) in mounted:
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif any(point.startswith(f"{path}/") for point in mounted):
        for entry in path.iterdir():
            _remove(entry, mounted)
    else:
        shutil.rmtree(path)


def remove(*paths: str | Path) -> None:
    """It follows no link and enters no mount. A mount stays, and so do the directories that lead to it."""
    present = [mounts.place_of(path) for path in paths if os.path.lexists(path)]
    mounted = set(mounts.within(*present)) if present else set()
    for path in present:
        _remove(path, mounted)


def matching(folder: str, patterns: Iterable[str]) -> list[Path]:
    return list(dict.fromkeys(path for pattern in patterns for path in sorted(Path(folder).glob(pattern))))


def clear(folder: str, patterns: Iterable[str]) -> None:
    """For a directory of ours, which may be a link or a mount that holds other files too.

    Only the entries that match go, in the order of the patterns. A plain directory that is then empty goes too.
    """
    remove(*matching(folder, patterns))
    with contextlib.suppress(OSError):
        os.rmdir(folder)


@contextlib.contextmanager
def node_lock(seconds: float = 600, *, dry_run: bool = False) -> Iterator[None]:
    """Every writer on a node holds this. It ends with the process, so a killed run leaves nothing behind."""
    if dry_run:
        yield
        return
    with open(os.open(layout.NODE_LOCK, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as stream:

        def take() -> None:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NodeBusyError(
                    f"Process {read(layout.NODE_LOCK).strip()} is changing this node. Run again when it has finished."
                ) from None

        commands.retry(take, NodeBusyError, seconds, pause=0.05)
        stream.truncate()
        stream.write(str(os.getpid()))
        stream.flush()
        yield


class NodeBusyError(KeelError):
    """Another process holds the node lock."""
