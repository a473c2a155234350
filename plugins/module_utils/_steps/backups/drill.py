"""Serve a snapshot beside the cluster, from an etcd and an API server that only this process can reach."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..._core import layout
from ..._core.backups.names import Snapshot
from ..._core.model.record import Record
from ..._core.model.settings import Versions
from ..._host.etcd import scratch
from ..._host.host import Host
from ..._host.linux import files, private_units
from ..._host.remote.kube import Kube
from ..._host.store import snapshot_contents
from ..node.node_data import DRILL
from . import locks, opening
from .request import Source

# It holds the plain file and etcd's copy of that, and leaves as much again for a running etcd on the same disk.
_COPIES = 3


@dataclass(frozen=True)
class Drill:
    snapshot: Snapshot
    record: Record
    api: Kube


@contextlib.contextmanager
def _folder(host: Host) -> Iterator[Path]:
    with locks.held(host, locks.DRILL), contextlib.ExitStack() as held:
        folder = files.directory(host.disk, layout.DRILL)
        # A blank host is left without even an empty folder.
        held.callback(files.clear, host.disk, layout.DATA, ())
        held.callback(files.clear, host.disk, layout.DRILL, DRILL)
        held.enter_context(host.private_api.clearing(folder, DRILL, locks.DRILL))
        yield folder


def clear_remains(host: Host) -> None:
    """Only a power cut leaves any."""
    if host.disk.exists(layout.DRILL):
        with contextlib.suppress(BlockingIOError), host.disk.lock(locks.DRILL):
            # The guard of a drill that has just been killed cannot stop its units once the folder is gone.
            host.systemd.act("stop", [private_units.name(Path(layout.DRILL))])
            files.clear(host.disk, layout.DRILL, DRILL)


def examined(host: Host, source: Source, snapshot: Snapshot) -> tuple[Snapshot, Record]:
    """Checks a snapshot wherever it lies, and leaves nothing behind."""
    if not snapshot.is_in_s3:
        contents = opening.examine(host, source, snapshot)
        return snapshot_contents.dated(snapshot, contents), contents.record
    with _folder(host) as folder:
        opening.check_room(host, {layout.DRILL: _COPIES * snapshot.size})
        opened = opening.fetch(host, source, snapshot, folder)
        return opened.snapshot, opened.record


@contextlib.contextmanager
def serving(host: Host, source: Source, snapshot: Snapshot) -> Iterator[Drill]:
    """It leaves nothing behind, and so runs in check mode too."""
    opening.require_programs(host, Versions(snapshot.kubernetes, snapshot.etcd))
    with _folder(host) as folder:
        opening.check_room(host, {layout.DRILL: _COPIES * snapshot.size})
        opened = opening.fetch(host, source, snapshot, folder)
        record, flags = opened.record, opening.node_settings(host, source).apiserver_args
        opening.require_programs(host, record.versions)
        with (
            scratch.serving(host, record.versions.etcd, opened.path, folder),
            host.private_api.serving(folder, record, flags) as api,
        ):
            yield Drill(opened.snapshot, record, api)
