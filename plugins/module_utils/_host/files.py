"""Files that survive a power cut, and the node lock."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from .._core import layout
from .._core.errors import KeelError
from . import commands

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
    if not found.is_dir():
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


def remove(path: str | Path) -> None:
    found = Path(path)
    if found.is_dir() and not found.is_symlink():
        shutil.rmtree(found)
    else:
        found.unlink(missing_ok=True)


def aside_path(name: str) -> Path:
    return directory(layout.ASIDE) / f"{name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(2).hex()}"


def _copy(source: str, target: str) -> None:
    """shutil would go on after an OSError, and then list one for every file."""
    try:
        shutil.copy2(source, target)
    except OSError as error:
        raise KeelError(
            f"{source} cannot be copied to {layout.ASIDE}: {error.strerror}. It stays where it is. {MAKE_ROOM}"
        ) from None


def copy_aside(source: Path, name: str) -> None:
    """A directory, whole or not at all."""
    target = aside_path(name)
    try:
        shutil.copytree(source, target, copy_function=_copy)
    except (KeelError, OSError):
        shutil.rmtree(target, ignore_errors=True)
        raise


def move_aside(path: str) -> None:
    """A mount point, as for a disk of etcd's own, stays; its content moves."""
    source = Path(path)
    if os.path.ismount(source):
        target = directory(aside_path(source.name))
        for entry in source.iterdir():
            shutil.move(entry, target / entry.name, _copy)
    elif source.exists():
        shutil.move(source, aside_path(source.name), _copy)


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
