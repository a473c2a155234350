"""Take a snapshot, copy it off the host, and thin out the scheduled ones."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from ..._core import formats, layout
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import state
from ..._core.model.record import TOKEN
from ..._core.model.state import SnapshotNote
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote import s3
from ..._host.store import node_files, snapshots
from ..._host.store.node_files import NodeState
from .. import fetching
from ..executor import Action, Report, Step, change

T = TypeVar("T")

SCHEDULED = "scheduled"


def _storage(host: Host, node_state: NodeState) -> s3.Storage:
    text = node_state.files.get(state.S3_KEYS_FILE) or formats.dumps(s3.Keys())
    return host.s3.storage(node_state.config.settings, formats.loads(s3.Keys, text, "The S3 keys"))


def _check_may_leave(store: Datastore, view: View, known_token_id: str = "") -> None:
    if view.record.keys[TOKEN][-1].id != known_token_id and store.is_token_unexported(view.record):
        raise KeelError(
            "No snapshot is copied off its host while the generated token has never been exported, since none opens "
            "without it. Run snapshot or kubeconfig with keel_token_dest, and keep that file safe."
        )


def new_path(host: Host, node_state: NodeState, kind: str) -> Path:
    return snapshots.path_of(snapshots.name_of(node_state.trust, node_state.node.name, kind, host.clock.stamp()))


def take(host: Host, node_state: NodeState, store: Datastore, path: Path) -> str:
    note = SnapshotNote(node_state.node.name, path.name, int(host.clock.now()))
    digest = snapshots.save(host.disk, store.etcd, path)
    # The note is only for `status`, and an etcd that is over its quota takes none.
    with contextlib.suppress(UnreachableError):
        store.note_snapshot(note)
    return digest


def run(host: Host, handover: str, known_token_id: str) -> Step:
    with fetching.cluster(host) as (node_state, store, view):
        path, s3_url = new_path(host, node_state, "manual"), node_state.config.settings.s3_url

        def save() -> Report:
            digest = take(host, node_state, store, path)
            return Report({"path": str(path), "node_name": node_state.node.name, "sha256": digest})

        def upload() -> Report:
            try:
                _check_may_leave(store, view, known_token_id)
                return Report({"url": _storage(host, node_state).upload(path)})
            except KeelError as error:
                raise KeelError(f"{error} The snapshot itself is saved, as {path}.") from None

        if handover:
            _check_may_leave(store, view, known_token_id)
        yield change("save", f"a snapshot: {path}", save)
        if s3_url:
            yield change("copy", f"it to {s3_url}/{path.name}", upload)
    if handover:
        yield Action(lambda: Report({"handover": snapshots.hand_over(host.disk, path, handover)}))


def listed(host: Host) -> Step:
    """It needs no quorum."""
    node_state, disk = node_files.require_server(host), host.disk
    found = [(path, disk.info(path)) for path in disk.glob(layout.SNAPSHOTS, "[!.]*.db")]
    on_disk = [{"path": str(path), "size": info.size, "taken": int(info.modified)} for path, info in found]
    yield Report({"snapshots": sorted(on_disk, key=lambda each: each["taken"]), "urls": []})
    if node_state.config.settings.s3_url:
        try:
            yield Report({"urls": _storage(host, node_state).listed()})
        except KeelError as error:
            yield Report({"s3_error": str(error)})


def _scheduled(host: Host, node_state: NodeState) -> list[Path]:
    patterns = snapshots.patterns_of_kind(node_state.trust, node_state.node.name, SCHEDULED)
    return sorted(files.matching(host.disk, layout.SNAPSHOTS, patterns))


def _expired(oldest_first: Iterable[T], new: T, retention: int) -> list[T]:
    """The new snapshot never expires, whatever the clock said when the others were taken."""
    return [*(each for each in oldest_first if each != new), new][:-retention]


def is_due(host: Host, node_state: NodeState) -> bool:
    interval = node_state.config.settings.snapshot_interval
    last = max(host.disk.info(path).modified for path in (Path(layout.IDENTITY), *_scheduled(host, node_state)))
    return node_state.node.has_etcd and bool(interval) and host.clock.now() - last >= interval


def run_scheduled(host: Host, node_state: NodeState) -> None:
    """An old snapshot goes only after a new one has been verified in the same place."""
    settings, trust = node_state.config.settings, node_state.trust
    with fetching.connected(host, node_state) as store:
        # A member without quorum would still give a snapshot, of data that may be stale.
        view, path = store.view(), new_path(host, node_state, SCHEDULED)
        take(host, node_state, store, path)
        for old in _expired(_scheduled(host, node_state), path, settings.snapshot_retention):
            host.disk.remove_file(old)
        if settings.s3_url:
            _check_may_leave(store, view)
            storage = _storage(host, node_state)
            new = storage.upload(path)
            # The snapshots of an earlier cluster with the same names may be the only way back to it.
            listed = storage.listed(f"{snapshots.prefix(trust, node_state.node.name)}{SCHEDULED}_")
            ours = [url for url in listed if url.endswith(f"{snapshots.suffix(trust)}.db")]
            for url in _expired(ours, new, settings.snapshot_retention):
                storage.delete(url)
