"""A snapshot is checked, saved and copied block by block, so that nothing reads it a second time."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import BinaryIO, Protocol

from ..linux.disk import Disk

_DIGEST = 32
_CACHED_BYTES = 32 << 20


class Checksum:
    """etcd ends a snapshot with the SHA-256 of the rest."""

    def __init__(self) -> None:
        self._rest, self._end = hashlib.sha256(), b""

    def update(self, block: bytes) -> None:
        data = self._end + block
        self._rest.update(memoryview(data)[:-_DIGEST])
        self._end = data[-_DIGEST:]

    @property
    def is_right(self) -> bool:
        return self._rest.digest() == self._end

    def of_whole_file(self) -> str:
        whole = self._rest.copy()
        whole.update(self._end)
        return whole.hexdigest()


class Copy(Protocol):
    def restart(self) -> None: ...

    def write(self, block: bytes) -> None: ...


class Receiver:
    """This is the stream to which etcd's client writes. The client empties it before each member that it tries."""

    def __init__(self, disk: Disk, path: Path, stream: BinaryIO, copy: Copy | None) -> None:
        self._disk, self._path, self._stream, self._copy = disk, path, stream, copy
        self.checksum, self._size = Checksum(), 0

    def seek(self, offset: int) -> None:
        self._stream.seek(offset)

    def truncate(self) -> None:
        if self._copy is not None and self._size:
            self._copy.restart()
        self._stream.truncate()
        self.checksum, self._size = Checksum(), 0

    def write(self, block: bytes) -> None:
        self.checksum.update(block)
        self._size += self._stream.write(block)
        if self._copy is not None:
            self._copy.write(block)
        # One large flush at the end would hold up etcd's own writes, and a full cache would push its pages out.
        if self._size % _CACHED_BYTES < len(block):
            self._disk.uncache(self._path)
