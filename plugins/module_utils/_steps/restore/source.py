"""Get the data to restore into the staging directory, and check it."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..._core import awaited, layout
from ..._core.backups.names import Snapshot
from ..._core.components import units
from ..._core.errors import KeelError, UnreachableError
from ..._core.rules import restoring
from ..._host.etcd import datastore
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote import health
from ..._host.store import node_files, snapshot_contents, snapshots
from ..backups import opening
from ..backups.opening import Opened
from ..backups.request import Source

_SETTLE_SECONDS, _REPLAY_SECONDS = 2, 30


def _check_room(host: Host, size: int) -> None:
    """A restore may hold the file, its unpacked copy, a defragmented one and the new member's data."""
    opening.check_room(host, {layout.RESTORE: 3 * size, layout.ETCD_DATA: size})


@awaited.during("copying etcd's database once it is at rest")
def _copy_at_rest(host: Host, database: Path, target: Path) -> None:
    """A member applies all that it has committed, even without quorum. Its file is then at rest."""
    for _ in range(10):
        host.disk.copy(database, target)
        host.clock.sleep(_SETTLE_SECONDS)
        if health.is_healthy(host, units.DATASTORE):
            raise KeelError("etcd still has quorum, so there is nothing to recover. Use remove_node and site.")
        if files.sha256(host.disk, target) == files.sha256(host.disk, database):
            return
    raise KeelError("Its etcd data keeps changing. Run again when it has come to rest.")


def _copy_member(host: Host, target: Path) -> None:
    """etcd runs first, because after a power cut its last writes are only in its log."""
    if not node_files.has_etcd_data(host):
        raise KeelError("It has no etcd data to recover from. Restore a snapshot instead.")
    node_state, database = node_files.require(host), Path(layout.ETCD_DATA, "member", "snap", "db")
    _check_room(host, host.disk.info(database).size)
    if host.system.device_of(node_state.node.ip):
        host.systemd.act("start", [units.service(units.DATASTORE)])
        _copy_at_rest(host, database, target)
    elif health.is_healthy(host, units.DATASTORE) and len(node_state.server_list.etcd) == 1:
        # etcd still runs, though nobody can reach it.
        with contextlib.closing(host.etcd.connect([datastore.LOCAL])) as etcd:
            snapshots.write(host.disk, etcd, target)
    elif host.network.is_open(layout.LOOPBACK, layout.ETCD_METRICS_PORT):
        _copy_at_rest(host, database, target)
    else:
        # etcd's own unit cannot start without the address.
        version, name = node_state.config.versions.etcd, node_state.node.name
        with host.etcd.isolated(version, Path(layout.ETCD_DATA), name, Path(layout.RESTORE)) as etcd:
            # Only a cluster's one member answers, once it has applied all of its log.
            with contextlib.suppress(UnreachableError):
                host.clock.retry(lambda: etcd.read("ready"), UnreachableError, _REPLAY_SECONDS)
            _copy_at_rest(host, database, target)


def _survivor(host: Host, source: Source, folder: Path) -> Opened:
    path, name = folder / "snapshot.db", "this host's etcd data"
    _copy_member(host, path)
    with host.disk.open(path, "rb") as stream:
        keys = host.etcd.keys_in(snapshots.reader(stream), datastore.OURS)
    contents = snapshot_contents.unsealed(keys, name, opening.tokens_for(host, source))
    return Opened(
        Snapshot(f"the etcd data of {node_files.require(host).node.name}", int(host.clock.now())), path, contents
    )


def obtain(host: Host, source: Source, folder: Path) -> Opened:
    if source.snapshot == restoring.SURVIVOR:
        return _survivor(host, source, folder)
    snapshot = opening.locate(host, source)
    opening.tokens_for(host, source)
    _check_room(host, snapshot.size)
    return opening.fetch(host, source, snapshot, folder)


def revision_of_member(host: Host) -> int:
    copy = files.directory(host.disk, layout.DATA) / "survivor.db"
    try:
        _copy_member(host, copy)
        return host.etcd.revision_of(node_files.require(host).config.versions.etcd, copy)
    finally:
        host.disk.remove_file(copy)
