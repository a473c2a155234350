"""Snapshots of etcd on this host's disk."""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError
from ..._core.model.record import Record
from ..etcd.client import Etcd
from ..linux import files
from ..linux.disk import Disk

_DIGEST = 32
_SECONDS = 900
_BOLT_MAGIC = (0xED0CDAED).to_bytes(4, "little")


def is_database(disk: Disk, path: Path) -> bool:
    with disk.open(path, "rb") as stream:
        return stream.read(20)[16:] == _BOLT_MAGIC


def _digest_if_whole(disk: Disk, path: Path) -> str:
    """The file's SHA-256, or nothing. etcd ends a snapshot with that of all before it, so one pass gives both."""
    left, digest = disk.info(path).size - _DIGEST, hashlib.sha256()
    with disk.open(path, "rb") as stream:
        while left > 0:
            block = stream.read(min(left, 1 << 20))
            digest.update(block)
            left -= len(block)
        if (end := stream.read()) != digest.digest():
            return ""
    digest.update(end)
    return digest.hexdigest()


def check(disk: Disk, path: Path, name: str) -> str:
    """Returns its SHA-256."""
    if not is_database(disk, path):
        raise KeelError(f"{name} is not an etcd snapshot. Name a file that the snapshot playbook made.")
    if not (digest := _digest_if_whole(disk, path)):
        raise KeelError(f"{name} is truncated or damaged: it fails its checksum. Copy it again, or use another.")
    return digest


def prefix(record: Record, node_name: str) -> str:
    """The underscores, which no name can hold, keep one node's prefix from being the start of another's."""
    return f"{record.name}_{node_name}_"


def suffix(record: Record) -> str:
    """Tells a cluster from an earlier or another one of the same name."""
    return f"_{record.cluster_id[:8]}"


def patterns_of_kind(record: Record, node_name: str, kind: str) -> tuple[str, ...]:
    """This node's, in a directory that others may share. Those of format 1 have no suffix."""
    start = f"{prefix(record, node_name)}{kind}_????????T??????Z"
    return f"{start}{suffix(record)}.db", f"{start}.db"


def patterns(record: Record, node_name: str) -> tuple[str, ...]:
    whole = (*patterns_of_kind(record, node_name, "*"), f"rotation-*{suffix(record)}.db", "rotation-*-stage.db")
    return (*whole, "rotation-*-retire.db", *(f".{name}.new" for name in whole))


def path_of(name: str) -> Path:
    return Path(layout.SNAPSHOTS, f"{name}.db")


def newest(disk: Disk) -> Path | None:
    # The schedule may delete one between the listing and the look at its time.
    with contextlib.suppress(FileNotFoundError):
        return max(disk.glob(layout.SNAPSHOTS, "[!.]*.db"), key=lambda path: disk.info(path).modified, default=None)
    return newest(disk)


def write(disk: Disk, etcd: Etcd, path: Path) -> str:
    """It has its name only once it is verified. Returns its SHA-256."""
    written = files.beside(disk, path)
    try:
        with disk.open(written, "wb") as stream:
            etcd.snapshot(stream, _SECONDS)
        if not (digest := _digest_if_whole(disk, written)):
            raise KeelError("The snapshot that etcd sent fails its checksum, and was not kept. Run again.")
        files.commit(disk, written, path, 0o600)
    except OSError as error:
        # A failed write, unlike a failed open, does not tell which file it was.
        raise KeelError(f"A snapshot cannot be written to {path.parent}: {error.strerror}. {files.MAKE_ROOM}") from None
    finally:
        disk.remove_file(written)
    return digest


def save(disk: Disk, etcd: Etcd, path: Path) -> str:
    files.directory(disk, layout.SNAPSHOTS)
    return write(disk, etcd, path)
