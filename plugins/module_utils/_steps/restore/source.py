"""Get the data to restore into the staging directory, and check it."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import settings
from ..._core.model.settings import NodeSettings
from ..._core.rules import restoring
from ..._host.etcd import datastore
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote import health
from ..._host.store import node_files, snapshots
from .request import StageRequest

# A restore holds the file, its unpacked copy, the prepared snapshot and the new member's data, with etcd's logs.
_COPIES, _LOGS = 4, 256 << 20
_SETTLE_SECONDS, _REPLAY_SECONDS = 2, 30


def _check_room(host: Host, database: Path) -> None:
    """The two directories may be on one disk, or each on its own."""
    disk, size = host.disk, host.disk.info(database).size
    needs = {layout.RESTORE: (_COPIES - 1) * size + _LOGS, layout.ETCD_DATA: size + _LOGS}
    if len({disk.info(files.directory(disk, path)).device for path in needs}) == 1:
        needs = {layout.RESTORE: _COPIES * size + _LOGS}
    for path, needed in needs.items():
        free = disk.free_bytes(path)
        if free < needed:
            raise KeelError(f"A restore needs {needed >> 20} MiB in {path}, and {free >> 20} MiB are free. Make room.")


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
    _check_room(host, database)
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


def _fetch(host: Host, request: StageRequest, target: Path) -> str:
    url, local = request.snapshot, Path(request.upload) if request.upload else None
    if local is None and url == restoring.LATEST:
        local = snapshots.newest(host.disk)
    if local is not None:
        _check_room(host, local)
        host.disk.copy(local, target)
        return request.snapshot if request.upload else str(local)
    node_settings = settings.overlay(NodeSettings(), request.settings)
    if url == restoring.LATEST:
        listed = host.s3.storage(node_settings, request.s3_keys).listed() if node_settings.s3_url else []
        if not listed:
            raise KeelError(
                "No etcd host that answered has a snapshot, nor does keel_s3_url. Name a file in keel_snapshot."
            )
        url = listed[-1]
    host.s3.storage(node_settings, request.s3_keys).download(url, target)
    _check_room(host, target)
    return url


def obtain(host: Host, request: StageRequest, target: Path) -> tuple[str, str]:
    """Returns the source's name for messages and, for a snapshot, its SHA-256."""
    if request.snapshot == restoring.SURVIVOR:
        _copy_member(host, target)
        return "this host's etcd data", ""
    name = _fetch(host, request, target)
    return name, snapshots.check(host.disk, target, name)


def revision_of_member(host: Host) -> int:
    copy = files.directory(host.disk, layout.DATA) / "survivor.db"
    try:
        _copy_member(host, copy)
        return host.etcd.revision_of(node_files.require(host).config.versions.etcd, copy)
    finally:
        host.disk.remove_file(copy)
