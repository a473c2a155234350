from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError
from ..._core.model.key import Key
from ..._core.model.record import Record
from ..etcd.client import Etcd
from ..linux import files, mounts
from ..linux.disk import Disk

# Some snapshots need a .keys file.
SUFFIXES = (".db", ".keys")
_AUTOMATIC = ("scheduled", "upgrade", "adoption", "kubeadm", "aside")
_STAMP = "????????T??????Z"
_DIGEST = 32
_SECONDS = 900
_BOLT_MAGIC = (0xED0CDAED).to_bytes(4, "little")


def is_database(disk: Disk, path: Path) -> bool:
    with disk.open(path, "rb") as stream:
        return stream.read(20)[16:] == _BOLT_MAGIC


def _digest_if_whole(disk: Disk, path: Path) -> str:
    """Returns the SHA-256, or "". etcd ends a snapshot with the hash of the rest, so one pass gives both."""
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
    """Returns the file's SHA-256."""
    if not is_database(disk, path):
        raise KeelError(f"{name} is not an etcd snapshot. Name a file that the snapshot playbook made.")
    if not (digest := _digest_if_whole(disk, path)):
        raise KeelError(f"{name} is truncated or damaged: it fails its checksum. Copy it again, or use another.")
    return digest


def prefix(record: Record, node_name: str) -> str:
    """The underscores, which no name can hold, keep one node's prefix from being the start of another's."""
    return f"{record.name}_{node_name}_"


def suffix(record: Record) -> str:
    """The suffix tells a cluster from an earlier or another one of the same name."""
    return f"_{record.cluster_id[:8]}"


def name_of(record: Record, node_name: str, kind: str, stamp: str) -> str:
    return f"{prefix(record, node_name)}{kind}_{stamp}{suffix(record)}"


def patterns_of_kind(record: Record, node_name: str, kind: str) -> tuple[str, ...]:
    """Matches only this node's snapshots, since the directory may be shared. Format 1 names have no suffix."""
    start = f"{prefix(record, node_name)}{kind}_{_STAMP}"
    return f"{start}{suffix(record)}.db", f"{start}.db"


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
    whole = tuple(pattern for kind in _AUTOMATIC for pattern in patterns_of_kind(record, node_name, kind))
    unfinished = tuple(f".{pattern}.new" for pattern in patterns_of_kind(record, node_name, "*"))
    if is_own_directory(disk):
        # These names do not tell which host has written the file.
        whole += (f"rotation-*{suffix(record)}.db", "rotation-*-stage.db", "rotation-*-retire.db")
        unfinished = tuple(f".*{each}.new" for each in SUFFIXES)
    return *whole, f"{prefix(record, node_name)}kubeadm_*.keys", *unfinished, leaving_mark("*", node_name).name


def lasting(cluster_id: str, cluster_name: str) -> tuple[str, ...]:
    """Returns patterns for a cluster's manual and rotation snapshots from any node, and their tokens."""
    end = cluster_id[:8]
    manual = f"*_manual_{_STAMP}_{end}.db", f"{cluster_name}_*_manual_{_STAMP}.db"
    return *manual, f"rotation-*_{end}.db", f"*_token_*_{end}.keys"


def hand_over(disk: Disk, path: Path, folder: str) -> str:
    """Returns a copy in Ansible's temporary directory, which the SSH user can read."""
    target = Path(folder, path.name)
    disk.copy(path, target)
    disk.set_owner(target, disk.info(folder).owner)
    return str(target)


def path_of(name: str) -> Path:
    return Path(layout.SNAPSHOTS, f"{name}.db")


def newest(disk: Disk) -> Path | None:
    # The schedule may delete a snapshot after it was listed.
    with contextlib.suppress(FileNotFoundError):
        return max(disk.glob(layout.SNAPSHOTS, "[!.]*.db"), key=lambda path: disk.info(path).modified, default=None)
    return newest(disk)


def write(disk: Disk, etcd: Etcd, path: Path) -> str:
    """Returns the SHA-256. The file gets its name only once it is verified."""
    with files.replacing(disk, path, 0o600, f"A snapshot cannot be written to {path.parent}") as written:
        with disk.open(written, "wb") as stream:
            etcd.snapshot(stream, _SECONDS)
        if not (digest := _digest_if_whole(disk, written)):
            raise KeelError("The snapshot that etcd sent fails its checksum, and was not kept. Run again.")
    return digest


def save(disk: Disk, etcd: Etcd, path: Path) -> str:
    files.directory(disk, layout.SNAPSHOTS)
    return write(disk, etcd, path)
