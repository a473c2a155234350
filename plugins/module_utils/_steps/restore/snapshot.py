"""Take a snapshot, copy it off the host, and thin out the scheduled ones."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from ..._core import formats, layout
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import state
from ..._core.model.record import TOKEN
from ..._core.model.state import SnapshotNote
from ..._core.outcome import Change, Outcome
from ..._host.etcd.datastore import Datastore, View
from ..._host.linux import files
from ..._host.remote import downloads, s3
from ..._host.store import snapshots
from ..._host.store.node_files import NodeState
from .. import fetching

T = TypeVar("T")

SCHEDULED = "scheduled"


def _storage(own: NodeState) -> s3.Storage:
    keys = formats.loads(s3.Keys, own.files.get(state.S3_KEYS_FILE) or formats.dumps(s3.Keys()), "The S3 keys")
    return s3.Storage(own.config.settings, keys)


def _check_may_leave(store: Datastore, view: View, known_token_id: str = "") -> None:
    if view.record.keys[TOKEN][-1].id != known_token_id and store.is_token_unexported(view.record):
        raise KeelError(
            "No snapshot is copied off its host while the generated token has never been exported, since none opens "
            "without it. Run snapshot or kubeconfig with keel_token_dest, and keep that file safe."
        )


def take(own: NodeState, store: Datastore, kind: str) -> Path:
    now = time.time()
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
    name = f"{snapshots.prefix(own.trust, own.node.name)}{kind}_{stamp}{snapshots.suffix(own.trust)}"
    path = snapshots.save(store.etcd, name)
    # The note is only for `status`, and an etcd that is over its quota takes none.
    with contextlib.suppress(UnreachableError):
        store.note_snapshot(SnapshotNote(own.node.name, path.name, int(now)))
    return path


def _hand_over(path: Path, folder: str) -> str:
    """A copy in Ansible's temporary directory, which the SSH user can read."""
    target, owner = Path(folder, path.name), os.stat(folder)
    shutil.copy(path, target)
    os.chown(target, owner.st_uid, owner.st_gid)
    return str(target)


def run(handover: str, known_token_id: str, *, dry_run: bool) -> Outcome:
    with fetching.cluster() as (own, store, view):
        s3_url = own.config.settings.s3_url
        if handover:
            _check_may_leave(store, view, known_token_id)
        if dry_run:
            copies = [Change("copy", f"it to {s3_url}")] if s3_url else []
            return Outcome((Change("save", f"a snapshot in {layout.SNAPSHOTS}"), *copies))
        path = take(own, store, "manual")
        changes, values = [Change("save", str(path))], {"path": str(path), "node_name": own.node.name}
        if s3_url:
            try:
                _check_may_leave(store, view, known_token_id)
                values["url"] = _storage(own).upload(path)
            except KeelError as error:
                raise KeelError(f"{error} The snapshot itself is saved, as {path}.") from None
            changes.append(Change("copy", f"it to {values['url']}"))
    if handover:
        values.update(handover=_hand_over(path, handover), sha256=downloads.sha256(path))
    return Outcome(tuple(changes), values)


def _scheduled(own: NodeState) -> list[Path]:
    return sorted(files.matching(layout.SNAPSHOTS, snapshots.patterns_of_kind(own.trust, own.node.name, SCHEDULED)))


def _expired(oldest_first: Iterable[T], new: T, retention: int) -> list[T]:
    """Never the new one, whatever the clock said when the others were taken."""
    return [*(each for each in oldest_first if each != new), new][:-retention]


def is_due(own: NodeState) -> bool:
    interval = own.config.settings.snapshot_interval
    last = max(path.stat().st_mtime for path in (Path(layout.IDENTITY), *_scheduled(own)))
    return own.node.has_etcd and bool(interval) and time.time() - last >= interval


def run_scheduled(own: NodeState) -> None:
    """An old snapshot goes only after a new one has been verified in the same place."""
    settings = own.config.settings
    with fetching.connected(own) as store:
        # A member without quorum would still give a snapshot, of data that may be stale.
        view = store.view()
        path = take(own, store, SCHEDULED)
        for old in _expired(_scheduled(own), path, settings.snapshot_retention):
            old.unlink()
        if settings.s3_url:
            _check_may_leave(store, view)
            storage = _storage(own)
            new = storage.upload(path)
            # Those of an earlier cluster with the same names may be the only way back to it.
            listed = storage.listed(f"{snapshots.prefix(own.trust, own.node.name)}{SCHEDULED}_")
            ours = [url for url in listed if url.endswith(f"{snapshots.suffix(own.trust)}.db")]
            for url in _expired(ours, new, settings.snapshot_retention):
                storage.delete(url)
