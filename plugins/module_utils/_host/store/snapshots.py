from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import BinaryIO, cast

from ..._core import layout
from ..._core.backups import bolt, latest, names
from ..._core.backups.names import Snapshot, prefix, suffix
from ..._core.errors import KeelError
from ..._core.model.key import Key
from ..._core.model.record import Record
from ..etcd.client import Etcd
from ..linux import files, mounts
from ..linux.disk import Disk
from .snapshot_stream import Copy, Receiver

# Some snapshots need a .keys file.
SUFFIXES = (".db", ".keys")
_AUTOMATIC = ("scheduled", "upgrade", "adoption", "kubeadm", "aside")
_STAMP = "????????T??????Z"
_SECONDS = 900


def is_database(disk: Disk, path: Path) -> bool:
    with disk.open(path, "rb") as stream:
        return stream.read(20)[16:] == bolt.MAGIC


def is_sealed(disk: Disk, path: Path) -> bool:
    with disk.open(path, "rb") as stream:
        return stream.read(len(names.AGE)) == names.AGE


def reader(stream: BinaryIO) -> bolt.Read:
    def read(offset: int, count: int) -> bytes:
        stream.seek(offset)
        return stream.read(count)

    return read


def append_checksum(disk: Disk, database: Path) -> None:
    """This makes a snapshot of a database."""
    digest = bytes.fromhex(files.sha256(disk, database))
    with disk.open(database, "r+b") as stream:
        stream.seek(0, os.SEEK_END)
        stream.write(digest)


def patterns_of_kind(record: Record, node_name: str, kind: str, line: object = "*") -> tuple[str, ...]:
    """Matches only this node's snapshots, since the directory may be shared. The last two are earlier names."""
    start = f"{prefix(record, node_name)}{kind}_{_STAMP}"
    return f"{start}_line{line}-*{suffix(record)}.db", f"{start}{suffix(record)}.db", f"{start}.db"


def patterns_of_rotations(cluster_id: str) -> tuple[str, ...]:
    """Matches those of any node. The second is for the names of format 2."""
    end = f"_{cluster_id[: names.ID_LENGTH]}.db"
    return f"*_{names.ROTATION}-*_{_STAMP}_*{end}", f"{names.ROTATION}-*{end}"


def token_path(record: Record, node_name: str, token: Key) -> Path:
    """A token that was never exported is kept here for the snapshots that need it."""
    return Path(layout.SNAPSHOTS, f"{prefix(record, node_name)}token_{token.id[:16]}{suffix(record)}.keys")


def stored(disk: Disk) -> list[Path]:
    return files.matching(disk, layout.SNAPSHOTS, (f"[!.]*{each}" for each in SUFFIXES))


def is_own_directory(disk: Disk) -> bool:
    """A link or a mount may lead to a directory that other hosts share."""
    return not disk.link_target(layout.SNAPSHOTS) and not mounts.within(disk, Path(layout.SNAPSHOTS))


def leaving_mark(name: str, node_name: str) -> Path:
    """The mark lies beside a snapshot that is being moved. A server that can see it shares the directory."""
    return Path(layout.SNAPSHOTS, f".{name}.{node_name}.leaving")


def disposable(disk: Disk, record: Record, node_name: str) -> tuple[str, ...]:
    """Returns patterns for what goes with a server: its automatic snapshots and unfinished files."""
    line = "*" if is_own_directory(disk) else record.line
    whole = tuple(pattern for kind in _AUTOMATIC for pattern in patterns_of_kind(record, node_name, kind, line))
    unfinished = tuple(f".{pattern}.new" for pattern in patterns_of_kind(record, node_name, "*", line))
    if is_own_directory(disk):
        # In a shared directory, a rotation's snapshots may be another host's.
        whole += (*patterns_of_rotations(record.cluster_id), "rotation-*-stage.db", "rotation-*-retire.db")
        unfinished = tuple(f".*{each}.new" for each in SUFFIXES)
    return *whole, f"{prefix(record, node_name)}kubeadm_*.keys", *unfinished, leaving_mark("*", node_name).name


def lasting(cluster_id: str, cluster_name: str) -> tuple[str, ...]:
    """Returns patterns for a cluster's manual and rotation snapshots from any node, and their tokens."""
    end = cluster_id[: names.ID_LENGTH]
    manual = f"*_manual_{_STAMP}*_{end}.db", f"{cluster_name}_*_manual_{_STAMP}.db"
    return *manual, *patterns_of_rotations(cluster_id), f"*_token_*_{end}.keys"


def path_of(name: str) -> Path:
    return Path(layout.SNAPSHOTS, name + names.PLAIN)


def listed(disk: Disk) -> list[Snapshot]:
    found = []
    for path in files.matching(disk, layout.SNAPSHOTS, (f"[!.]*{end}" for end in (names.PLAIN, names.SEALED))):
        # The schedule may delete a snapshot after it was listed.
        with contextlib.suppress(FileNotFoundError):
            info = disk.info(path)
            found.append(names.read(str(path), info.modified, info.size))
    return found


def own(disk: Disk, record: Record, node_name: str) -> list[Snapshot]:
    """Returns those that this node has taken of its line, from the newest."""
    return [each for each in latest.of_line(listed(disk), record.cluster_id, record.line) if each.node == node_name]


def write(disk: Disk, etcd: Etcd, path: Path, copy: Copy | None = None) -> str:
    """Returns the SHA-256. The file gets its name only once it is verified. `copy` gets the same bytes."""
    with files.replacing(disk, path, 0o600, f"A snapshot cannot be written to {path.parent}") as written:
        with disk.open(written, "wb") as stream:
            receiver = Receiver(disk, written, stream, copy)
            etcd.snapshot(cast("BinaryIO", receiver), _SECONDS)
        if not receiver.checksum.is_right:
            raise KeelError("The snapshot that etcd sent fails its checksum, and was not kept. Run again.")
    return receiver.checksum.of_whole_file()


def save(disk: Disk, etcd: Etcd, path: Path, copy: Copy | None = None) -> str:
    files.directory(disk, layout.SNAPSHOTS)
    return write(disk, etcd, path, copy)
