"""Open a snapshot in an etcd that belongs to no cluster, and that only root can reach."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ..._core.errors import KeelError, UnreachableError
from ..host import Host
from ..linux import files, private_units
from .access import SCRATCH_PEER
from .client import Etcd


def _data(folder: Path) -> Path:
    return folder / "scratch"


def database(folder: Path) -> Path:
    return _data(folder) / "member/snap/db"


@contextlib.contextmanager
def unpacked(host: Host, version: str, snapshot: Path, folder: Path) -> Iterator[None]:
    """etcd's own copy of the snapshot lasts as long as the block."""
    host.systemd.act("stop", [private_units.name(folder)])
    files.remove(host.disk, _data(folder))
    try:
        # The caller has checked the hash where there is one: a member's own file has none.
        host.etcd.unpack(version, snapshot, _data(folder), "scratch", SCRATCH_PEER, "--skip-hash-check")
        yield
    finally:
        files.remove(host.disk, _data(folder))


@contextlib.contextmanager
def running(host: Host, version: str, folder: Path) -> Iterator[tuple[Etcd, list[str]]]:
    """Yields the etcd, and the alarms that came with the unpacked data, now disarmed."""
    unit = private_units.name(folder)
    try:
        with host.etcd.isolated(version, _data(folder), "scratch", folder) as etcd:
            try:
                alarms = host.clock.retry(etcd.disarm, UnreachableError, 60)
            except UnreachableError:
                log = host.systemd.journal(unit)
                raise KeelError(f"etcd {version} does not start on that data:\n{log}") from None
            yield etcd, alarms
    except UnreachableError:
        raise KeelError(
            f"The etcd that opens the snapshot in {folder} has stopped answering. "
            f"Correct what its log shows, such as a full disk, and run again:\n{host.systemd.journal(unit)}"
        ) from None


@contextlib.contextmanager
def serving(host: Host, version: str, snapshot: Path, folder: Path) -> Iterator[tuple[Etcd, list[str]]]:
    with unpacked(host, version, snapshot, folder), running(host, version, folder) as served:
        yield served
