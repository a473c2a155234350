"""Each method is one system call, and `files` builds on them."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Union, cast

from . import commands

AnyPath = Union[str, Path]
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@dataclass(frozen=True)
class FileInfo:
    size: int
    modified: float
    device: int
    owner: tuple[int, int]


class Disk:
    def read(self, path: AnyPath) -> str:
        """A missing file reads as empty."""
        try:
            return Path(path).read_bytes().decode(errors="replace")
        except (FileNotFoundError, NotADirectoryError, ProcessLookupError):
            return ""

    def read_file(self, path: AnyPath) -> str:
        """Anything but a regular file reads as empty."""
        return self.read(path) if os.path.isfile(path) else ""

    def read_tree(self, root: Path) -> dict[str, str]:
        paths = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        return {str(path.relative_to(root)): self.read(path) for path in paths}

    def open(self, path: AnyPath, mode: str) -> BinaryIO:
        return cast("BinaryIO", Path(path).open(mode))

    def exists(self, path: AnyPath) -> bool:
        return os.path.exists(path)

    def is_directory(self, path: AnyPath) -> bool:
        return os.path.isdir(path)

    def link_target(self, path: AnyPath) -> str:
        return os.readlink(path) if os.path.islink(path) else ""

    def link_made(self, path: AnyPath) -> float:
        return os.lstat(path).st_mtime

    def resolve(self, path: AnyPath) -> Path:
        return Path(os.path.realpath(path))

    def glob(self, folder: AnyPath, pattern: str) -> list[Path]:
        return sorted(Path(folder).glob(pattern))

    def info(self, path: AnyPath) -> FileInfo:
        found = os.stat(path)
        return FileInfo(found.st_size, found.st_mtime, found.st_dev, (found.st_uid, found.st_gid))

    def free_bytes(self, path: AnyPath) -> int:
        return shutil.disk_usage(path).free

    def mount_points(self) -> list[str]:
        """Lists them in mount order, with links resolved and bind mounts included."""
        escaped = (line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n") if line)
        return [os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), each)) for each in escaped]

    def create(self, path: AnyPath, text: str, mode: int = 0o600) -> None:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w", encoding="utf-8") as stream:
            os.fchmod(stream.fileno(), mode)
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())

    def make_directory(self, path: AnyPath, mode: int) -> None:
        Path(path).mkdir(mode, exist_ok=True)
        os.chmod(path, mode)

    def symlink(self, path: AnyPath, target: str) -> None:
        os.symlink(target, path)

    def hard_link(self, source: AnyPath, target: AnyPath) -> None:
        os.link(source, target)

    def copy(self, source: AnyPath, target: AnyPath) -> None:
        """Keeps the file's mode and time."""
        shutil.copy2(source, target)

    def move(self, source: AnyPath, target: AnyPath) -> None:
        """Moves one file, also to another disk."""
        shutil.move(source, target)

    def rename(self, source: AnyPath, target: AnyPath) -> None:
        """Renames atomically, and so only within one disk."""
        os.replace(source, target)

    def exchange(self, one: AnyPath, other: AnyPath) -> None:
        """Two entries swap their names in one step, even if only one of them is a directory."""
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.renameat2(_AT_FDCWD, os.fsencode(one), _AT_FDCWD, os.fsencode(other), _RENAME_EXCHANGE):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(one))

    def set_mode(self, path: AnyPath, mode: int) -> None:
        os.chmod(path, mode)

    def set_modified(self, path: AnyPath, moment: float) -> None:
        os.utime(path, (moment, moment))

    def set_owner(self, path: AnyPath, owner: tuple[int, int]) -> None:
        os.chown(path, *owner)

    def sync(self, path: AnyPath) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def uncache(self, path: AnyPath) -> None:
        """Starts to write the file out, and frees the memory of what is written. It does not wait."""
        with open(path, "rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def remove_file(self, path: AnyPath) -> None:
        Path(path).unlink(missing_ok=True)

    def remove_empty_directory(self, path: AnyPath) -> None:
        os.rmdir(path)

    def remove_tree(self, path: AnyPath) -> None:
        """This would enter a mount: use `files.remove`."""
        shutil.rmtree(path)

    def unmount(self, point: str) -> None:
        """A busy mount stays."""
        commands.attempt("umount", point)

    @contextlib.contextmanager
    def lock(self, path: AnyPath) -> Iterator[None]:
        """Raises BlockingIOError if the lock is held. It ends with the process, whose id the file holds."""
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
            stream.truncate()
            stream.write(str(os.getpid()))
            stream.flush()
            yield
