"""Get the data to restore into the staging directory, and check it."""

from __future__ import annotations

import contextlib
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import settings
from ..._core.model.settings import NodeSettings
from ..._core.outcome import Outcome
from ..._core.rules import restoring
from ..._host.etcd import datastore
from ..._host.etcd import scratch as scratch_etcd
from ..._host.etcd.client import Etcd
from ..._host.linux import commands, files, system, systemd
from ..._host.remote import downloads, health, s3
from ..._host.store import node_files, snapshots

# The file, its unpacked copy, the prepared snapshot and the new member's data, with etcd's logs.
_COPIES, _LOGS = 4, 256 << 20
_SETTLE_SECONDS, _REPLAY_SECONDS = 2, 30


@dataclass(frozen=True)
class Source:
    # A path on the controller, an S3 URL, `latest` or `survivor`.
    snapshot: str
    # Where the controller has put that path's content.
    upload: str = ""
    given: dict[str, Any] = field(default_factory=dict)
    s3_keys: s3.Keys = field(default_factory=s3.Keys)

    @property
    def label(self) -> str:
        """Tells a rerun whether it is the same restore."""
        return downloads.sha256(self.upload) if self.upload else self.snapshot


def _check_room(size: int) -> None:
    """The two directories may be on one disk, or each on its own."""
    needs = {layout.RESTORE: (_COPIES - 1) * size + _LOGS, layout.ETCD_DATA: size + _LOGS}
    if len({files.directory(path).stat().st_dev for path in needs}) == 1:
        needs = {layout.RESTORE: _COPIES * size + _LOGS}
    for path, needed in needs.items():
        free = shutil.disk_usage(path).free
        if free < needed:
            raise KeelError(f"A restore needs {needed >> 20} MiB in {path}, and {free >> 20} MiB are free. Make room.")


def _copy_at_rest(database: Path, target: Path) -> None:
    """A member applies all that it has committed, even without quorum. Its file is then at rest."""
    for _ in range(10):
        shutil.copy(database, target)
        time.sleep(_SETTLE_SECONDS)
        if health.is_healthy(units.DATASTORE):
            raise KeelError("etcd still has quorum, so there is nothing to recover. Use remove_node and site.")
        if downloads.sha256(target) == downloads.sha256(database):
            return
    raise KeelError("Its etcd data keeps changing. Run again when it has come to rest.")


def _copy_member(target: Path) -> None:
    """etcd runs first, because after a power cut its last writes are only in its log."""
    if not node_files.has_etcd_data():
        raise KeelError("It has no etcd data to recover from. Restore a snapshot instead.")
    own, database = node_files.require(), Path(layout.ETCD_DATA, "member", "snap", "db")
    _check_room(database.stat().st_size)
    if own.node.ip in [address.ip for address in system.addresses()]:
        systemd.act("start", [units.service(units.DATASTORE)])
        _copy_at_rest(database, target)
    elif health.is_healthy(units.DATASTORE) and len(own.directory.etcd) == 1:
        # It still runs, though nobody can reach it.
        with contextlib.closing(Etcd([datastore.OWN])) as etcd:
            snapshots.write(etcd, target)
    elif system.is_open(layout.LOOPBACK, layout.ETCD_METRICS_PORT):
        _copy_at_rest(database, target)
    else:
        # Its own unit cannot start without the address.
        version, folder = own.config.versions.etcd, Path(layout.RESTORE)
        with scratch_etcd.running(version, Path(layout.ETCD_DATA), own.node.name, folder) as etcd:
            # Only a cluster's one member answers, once it has applied all of its log.
            with contextlib.suppress(UnreachableError):
                commands.retry(lambda: etcd.read("ready"), UnreachableError, _REPLAY_SECONDS)
            _copy_at_rest(database, target)


def _fetch(source: Source, target: Path) -> str:
    """Returns what to call it."""
    local = (
        Path(source.upload) if source.upload else snapshots.newest() if source.snapshot == restoring.LATEST else None
    )
    if local is not None:
        _check_room(local.stat().st_size)
        shutil.copy(local, target)
        return source.snapshot if source.upload else str(local)
    node_settings, url = settings.overlay(NodeSettings(), source.given), source.snapshot
    if url == restoring.LATEST:
        listed = s3.Storage(node_settings, source.s3_keys).listed() if node_settings.s3_url else []
        if not listed:
            raise KeelError(
                "No etcd host that answered has a snapshot, nor does keel_s3_url. Name a file in keel_snapshot."
            )
        url = listed[-1]
    s3.Storage(node_settings, source.s3_keys).download(url, target)
    _check_room(target.stat().st_size)
    return url


def obtain(source: Source, target: Path) -> str:
    if source.snapshot == restoring.SURVIVOR:
        _copy_member(target)
        return "this host's etcd data"
    name = _fetch(source, target)
    snapshots.check(target, name)
    return name


def examine() -> Outcome:
    """How far this survivor has come."""
    own = node_files.require()
    if not node_files.has_etcd_data():
        return Outcome(values={"epoch": 0, "revision": 0})
    with files.node_lock():
        copy = files.directory(layout.DATA) / "survivor.db"
        try:
            _copy_member(copy)
            revision = scratch_etcd.revision(own.config.versions.etcd, copy)
        finally:
            copy.unlink(missing_ok=True)
    return Outcome(values={"epoch": own.identity.epoch, "revision": revision})
