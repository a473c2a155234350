"""A snapshot waits sealed in Ansible's temporary directory, for the SSH user to fetch."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ..._core.backups import age
from ..._core.errors import KeelError
from ..linux import files
from ..linux.disk import Disk


class Handover:
    def __init__(self, path: Path, stream: BinaryIO, passphrase: str) -> None:
        self.path, self._stream, self._passphrase = path, stream, passphrase
        self._begin()

    def _begin(self) -> None:
        self._sealer, self._digest = age.Sealer(self._passphrase), hashlib.sha256()
        self._put(self._sealer.header)

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def _put(self, sealed: bytes) -> None:
        self._digest.update(sealed)
        try:
            self._stream.write(sealed)
            self._stream.flush()
        except OSError as error:
            raise KeelError(
                f"The copy for the controller cannot be written to {self.path.parent}: {error.strerror}. "
                f"{files.MAKE_ROOM}"
            ) from None

    def restart(self) -> None:
        """Other content needs another key."""
        self._stream.seek(0)
        self._stream.truncate()
        self._begin()

    def write(self, block: bytes) -> None:
        self._put(self._sealer.update(block))

    def finish(self) -> None:
        self._put(self._sealer.finish())


@contextlib.contextmanager
def sealing(disk: Disk, path: Path, passphrase: str) -> Iterator[Handover]:
    """The file opens only if the block succeeds."""
    disk.create(path, "")
    # ext4 writes a truncated file out when it is closed, and this one is deleted within seconds.
    stream = disk.open(path, "r+b")
    try:
        handover = Handover(path, stream, passphrase)
        yield handover
        handover.finish()
    finally:
        # Every write is flushed, so this could only repeat an error.
        with contextlib.suppress(OSError):
            stream.close()
    disk.set_owner(path, disk.info(path.parent).owner)
