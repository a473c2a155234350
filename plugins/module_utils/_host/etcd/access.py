from __future__ import annotations

import contextlib
import fcntl
import itertools
import json
import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..._core import layout
from ..._core.backups import bolt
from ..linux import commands, private_units
from ..linux.disk import Disk
from . import gateway
from .client import Endpoint, Etcd
from .members import Members

SCRATCH_PEER = "unix://peer:0"
_SECONDS = 900
# etcd takes a negative quota for none.
_NO_QUOTA = -1
# A struct flock holds type, whence, start, length and process.
_FLOCK = struct.Struct("hhqqi4x")


def _etcdutl(version: str, *arguments: str) -> str:
    return commands.run(layout.program("etcd", version, "etcdutl"), "snapshot", *arguments, timeout=_SECONDS)


def _status(version: str, database: Path) -> dict[str, int]:
    """etcdutl also checks that the pages fit together."""
    return dict(json.loads(_etcdutl(version, "status", str(database), "--write-out=json")))


def _try_lock(path: Path, held: contextlib.ExitStack) -> bool:
    """etcd holds this kind of lock on each segment of its log that it would read at its next start."""
    try:
        fcntl.lockf(held.enter_context(path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _is_locked(path: Path) -> bool:
    """Takes no lock, since etcd ends if it cannot lock a segment that it has just begun."""
    with path.open("rb") as stream:
        answer = fcntl.fcntl(stream, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)


class EtcdAccess:
    def connect(self, endpoints: Sequence[Endpoint]) -> Etcd:
        return Etcd(endpoints)

    def members(self, ips: Sequence[str]) -> Members:
        return Members(ips)

    def version_at(self, ip: str) -> str:
        return str(gateway.ask(ip, "/version", None)["etcdserver"])

    def cluster_versions_at(self, ip: str) -> list[str]:
        """Returns the cluster's version and the member's storage version. etcd gives a word for one that it lacks."""
        answer = gateway.ask(ip, "/version", None)
        return [answer[name] for name in ("etcdcluster", "storage") if answer.get(name, "")[:1].isdigit()]

    def cluster_versions_in(self, read: bolt.Read) -> list[str]:
        """Reads the same from a database's file, which must be at rest."""
        return bolt.versions(read)

    def drop_released(self, old: Sequence[Path], newest: Path) -> None:
        """Deletes segments of the log as etcd's own purge does: the oldest first, and only under their locks.

        An etcd that is stopped holds no lock at all. So nothing goes unless it holds that of the newest segment.
        """
        disk = Disk()
        # etcd's purge may have been first.
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as held:
            released = list(itertools.takewhile(lambda path: _try_lock(path, held), old))
            for path in released if _is_locked(newest) else ():
                disk.remove_file(path)
                disk.sync(path.parent)

    def revision_of(self, version: str, database: Path) -> int:
        return _status(version, database)["revision"]

    def checksum_of(self, version: str, database: Path) -> int:
        """It covers every key and value, wherever in the file they lie."""
        return _status(version, database)["hash"]

    def pages_in(self, read: bolt.Read) -> bolt.Pages:
        """Reads a database's file, which must be at rest."""
        return bolt.pages(read)

    def keys_in(self, read: bolt.Read, prefix: str) -> bolt.Keys:
        """Reads a database's file, which must be at rest."""
        return bolt.keys_below(read, prefix)

    def unpack(self, version: str, database: Path, target: Path, name: str, peer_url: str, *options: str) -> None:
        """Makes a data directory for a cluster of this one member."""
        member = (f"--name={name}", f"--initial-cluster={name}={peer_url}", f"--initial-advertise-peer-urls={peer_url}")
        _etcdutl(version, "restore", str(database), f"--data-dir={target}", *member, *options)

    @contextlib.contextmanager
    def isolated(self, version: str, data: Path, name: str, folder: Path) -> Iterator[Etcd]:
        """Serves `data` with no network, on a socket in `folder`."""
        command = (
            *(layout.program("etcd", version, "etcd"), f"--name={name}", f"--data-dir={data}"),
            f"--listen-peer-urls={SCRATCH_PEER}",
            *("--listen-client-urls=unix://client:0", "--advertise-client-urls=unix://client:0"),
            f"--quota-backend-bytes={_NO_QUOTA}",
            # An error shows the end of this log, where routine lines would bury the cause.
            "--log-level=warn",
            # Even a lone member waits for its election.
            *("--heartbeat-interval=10", "--election-timeout=100"),
        )
        with (
            private_units.running(private_units.name(folder), folder, command),
            contextlib.closing(Etcd([(f"unix:{folder}/client", 0)])) as etcd,
        ):
            yield etcd
