"""Read a snapshot's file, sealed or plain, on a host or on the controller."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from ..._core import formats
from ..._core.backups import age, bolt, names
from ..._core.backups.bolt import Keys, Read
from ..._core.errors import KeelError
from ..._core.model.record import Record
from ..._core.model.state import SnapshotNote
from ..._core.pki import sealing
from ..._core.pki.sealing import WrongTokenError
from ..etcd import datastore
from ..linux.disk import Disk
from . import snapshots
from .snapshot_stream import Checksum

_BLOCK = 1 << 20


@dataclass(frozen=True)
class Contents:
    record: Record
    keys: Keys

    @property
    def begun(self) -> int:
        """Returns the time at which the snapshot was taken, or 0."""
        text = self.keys.values.get(datastore.SNAPSHOT_BEGUN)
        return formats.loads(SnapshotNote, text, "The snapshot's note").taken if text else 0


def wrong_token(name: str) -> KeelError:
    return WrongTokenError.unchanged(
        f"The token does not open {name}.",
        "Set keel_token to the token that the cluster had when the snapshot was taken. "
        "Earlier ones are kept beside the token's file, as NAME.token.N.bak.",
    )


def _damaged(name: str, reason: object) -> KeelError:
    return KeelError(f"{name} is truncated or damaged: {reason}. Copy it again, or use another.")


@contextlib.contextmanager
def reading(disk: Disk, path: Path, name: str, tokens: Sequence[str]) -> Iterator[tuple[Read, int]]:
    """Yields a way to read the plain snapshot, and its size."""
    size = disk.info(path).size
    try:
        with disk.open(path, "rb") as stream:
            opened = age.Opened(stream, size, tokens) if snapshots.is_sealed(disk, path) else None
            yield (opened.read, opened.size) if opened else (snapshots.reader(stream), size)
    except age.DamagedError as error:
        raise _damaged(name, error) from None
    except WrongTokenError:
        raise wrong_token(name) from None


def _verify(read: Read, size: int, name: str, target: BinaryIO | None) -> None:
    if read(16, len(bolt.MAGIC)) != bolt.MAGIC:
        raise KeelError(f"{name} is not an etcd snapshot. Name a file that the snapshot playbook made.")
    checksum = Checksum()
    # Another core decrypts the next block meanwhile.
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(read, 0, _BLOCK)
        for offset in range(0, size, _BLOCK):
            block, coming = coming.result(), pool.submit(read, offset + _BLOCK, _BLOCK)
            checksum.update(block)
            if target is not None:
                target.write(block)
    if not checksum.is_right:
        raise _damaged(name, "it fails its checksum")


def unsealed(keys: Keys, name: str, tokens: Sequence[str]) -> Contents:
    if datastore.RECORD not in keys.values:
        raise KeelError(f"{name} holds no bootstrap record, so it is not of a kubekeel cluster. Use another.")
    try:
        return Contents(sealing.unseal(keys.values[datastore.RECORD], tokens).of_snapshot(), keys)
    except WrongTokenError:
        raise wrong_token(name) from None


def examine(
    disk: Disk,
    path: Path,
    name: str,
    tokens: Sequence[str],
    keys_in: Callable[[Read, str], Keys] = bolt.keys_below,
    target: BinaryIO | None = None,
) -> Contents:
    """Checks the whole file and opens its record. It writes only the plain snapshot, to `target`, and reads that."""
    with reading(disk, path, name, tokens) as (read, size):
        _verify(read, size, name, target)
        return unsealed(keys_in(read if target is None else snapshots.reader(target), datastore.OURS), name, tokens)


def dated(snapshot: names.Snapshot, contents: Contents) -> names.Snapshot:
    """A file's own time is the last resort, since a copy may have changed it."""
    return snapshot if snapshot.node else replace(snapshot, taken=contents.begun or snapshot.taken)
