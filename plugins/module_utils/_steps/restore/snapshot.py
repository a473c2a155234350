"""Take a snapshot, hand it out, and thin out the scheduled ones."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..._core import layout
from ..._core.backups import age, latest, names, notes
from ..._core.errors import KeelError
from ..._core.model import state
from ..._core.model.record import Record
from ..._core.model.state import SnapshotNote
from ..._core.outcome import Change
from ..._core.pki.sealing import WrongTokenError
from ..._host.etcd import datastore
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import handover, node_files, snapshots
from ..._host.store.node_files import NodeState
from ..._host.store.snapshot_stream import Copy
from .. import fetching
from ..backups import copies, ledger, locks
from ..executor import Action, Report, Step, Then, change, execute
from ..node import etcd_version


def new_path(host: Host, node_state: NodeState, record: Record, kind: str) -> Path:
    return snapshots.path_of(names.full(record, node_state.node.name, kind, host.clock.stamp()))


def take(host: Host, node_state: NodeState, store: Datastore, path: Path, copy: Copy | None = None) -> str:
    note = SnapshotNote(node_state.node.name, path.name, int(host.clock.now()))
    store.note_snapshot(datastore.SNAPSHOT_BEGUN, note)
    # Two snapshots of one kind and second have the same name.
    with locks.held(host, locks.TAKING):
        digest = snapshots.save(host.disk, store.etcd, path, copy)
    store.note_snapshot(datastore.NEWEST_SNAPSHOT, note)
    return digest


def _copy(host: Host, node_state: NodeState, path: Path, token: str) -> Report:
    with locks.held(host, locks.COPYING):
        if path.name not in ledger.copies(host, node_state).copied:
            copies.copy(host, node_state, path, token)
    return Report({"url": copies.url_of(node_state, path.name)})


def as_way_back(host: Host, node_state: NodeState, store: Datastore, record: Record, path: Path) -> Step:
    """Saves the snapshot of an upgrade or a rotation. A store that is down fails neither."""

    def save() -> Report:
        take(host, node_state, store, path)
        told, warnings = f"{node_state.node.name}: {path}", []
        try:
            if node_state.config.settings.s3_url:
                told += f", and {_copy(host, node_state, path, copies.passphrase(store, record)).values['url']}"
        except copies.UnexportedError:
            # The playbook exports a new token next, and the sync service then copies the snapshot.
            told += ", and soon in S3"
        except (KeelError, ImportError) as error:
            warnings = [f"{error} The sync service tries again."]
        return Report({"snapshots": [told]}, warnings)

    yield change("save", f"a snapshot: {path}", save)


def run(host: Host, folder: str, known_token_id: str) -> Step:
    """With a `folder`, it leaves a sealed copy there for the controller."""
    with fetching.cluster(host) as (node_state, store, view):
        yield from etcd_version.record(host, store)
        path = new_path(host, node_state, store.view().record, names.MANUAL)

        def token() -> str:
            return copies.passphrase(store, view.record, known_token_id)

        def save(copy: Copy | None = None) -> Report:
            digest = take(host, node_state, store, path, copy)
            return Report({"path": str(path), "node_name": node_state.node.name, "sha256": digest})

        def save_and_hand_over() -> Report:
            with handover.sealing(host.disk, Path(folder, f"{path.name}.age"), token()) as copy:
                saved = save(copy)
            return Report({**saved.values, "handover": str(copy.path), "handover_sha256": copy.sha256})

        if folder:
            token()
        yield change("save", f"a snapshot: {path}", save_and_hand_over if folder else save)
        try:
            if node_state.config.settings.s3_url:
                url = copies.url_of(node_state, path.name)
                yield change("copy", f"it to {url}", lambda: _copy(host, node_state, path, token()))
        except KeelError as error:
            problem = f"{error} The snapshot itself is saved, as {path}, and is copied once it can be."
            # A copy on the controller matters most while the store fails.
            if not folder:
                raise KeelError(problem) from None
            yield Report(warnings=[problem])


def _good_copy(host: Host, node_state: NodeState, token: str) -> str:
    """Returns the URL of this node's newest copy, if that is recent and opens with the token."""
    place, trust, noted = copies.storage(host, node_state), node_state.trust, ledger.copies(host, node_state)
    found = latest.of_line(place.listed(), trust.cluster_id, trust.line)
    for each in [each for each in found if each.name in noted.copied and each.epoch == trust.epoch][:1]:
        if not notes.is_stale(each.taken, node_state.config.settings.snapshot_interval, host.clock.now()):
            with contextlib.suppress(WrongTokenError, age.DamagedError):
                age.unlocked(place.start_of(each.place, age.LONGEST_HEADER), [token])
                return each.place
    return ""


def _ensure(host: Host, known_token_id: str, wanted: Change) -> Step:
    with fetching.cluster(host) as (node_state, store, view):
        token = copies.passphrase(store, view.record, known_token_id)
        if url := _good_copy(host, node_state, token):
            yield Report({"url": url})
            return

        def save() -> Report:
            path = _take_scheduled(host, node_state, store, view.record)
            return _copy(host, node_state, path, token)

        yield Action(save, [wanted])


def ensure_copy(host: Host, known_token_id: str) -> Step:
    """Check mode cannot ask a store whose settings an earlier task is yet to apply."""
    wanted, node_state = Change("copy", "a new snapshot to S3"), node_files.load(host)

    def refuse() -> Step:
        raise KeelError("This server has no keel_s3_url. Set that, and run site.")

    if node_state is not None and node_state.config.settings.s3_url:
        yield from _ensure(host, known_token_id, wanted)
    else:
        yield Then(refuse, lambda: (each for each in [wanted]))


def listed(host: Host) -> Step:
    """It needs no quorum."""
    node_state = node_files.require_server(host)
    on_disk = [{"path": each.place, "size": each.size, "taken": each.taken} for each in snapshots.listed(host.disk)]
    yield Report({"snapshots": sorted(on_disk, key=lambda each: each["taken"]), "urls": []})
    if node_state.config.settings.s3_url:
        try:
            found = sorted(copies.storage(host, node_state).listed(), key=lambda each: each.taken)
            yield Report({"urls": [each.place for each in found]})
        except KeelError as error:
            yield Report({"s3_error": str(error)})


def _scheduled(host: Host, node_state: NodeState) -> list[Path]:
    trust = node_state.trust
    patterns = snapshots.patterns_of_kind(trust, node_state.node.name, names.SCHEDULED, trust.line)
    return files.matching(host.disk, layout.SNAPSHOTS, patterns)


def token_changed(host: Host) -> float:
    """Returns when the node's token last changed. A file that stays the same keeps its time in each config revision."""
    return host.disk.info(layout.current(state.TOKEN_FILE)).modified


def is_due(host: Host, node_state: NodeState) -> bool:
    """A new token makes one due at once, so that the newest snapshot opens with the token that the operator has."""
    interval = node_state.config.settings.snapshot_interval
    if not (node_state.node.has_etcd and interval):
        return False
    taken = max((host.disk.info(path).modified for path in _scheduled(host, node_state)), default=0)
    has_new_token = 0 < taken < token_changed(host) <= host.clock.now() and not node_state.trust.rotation.step
    return has_new_token or host.clock.now() - max(taken, host.disk.info(layout.IDENTITY).modified) >= interval


def _take_scheduled(host: Host, node_state: NodeState, store: Datastore, record: Record) -> Path:
    """An old snapshot goes only after a new one has been verified."""
    path = new_path(host, node_state, record, names.SCHEDULED)
    take(host, node_state, store, path)
    own = [each for each in snapshots.own(host.disk, record, node_state.node.name) if each.cluster == record.name]
    for old in copies.expired(own, path.name, node_state.config.settings.snapshot_retention):
        host.disk.remove_file(old.place)
    return path


def run_scheduled(host: Host, node_state: NodeState) -> None:
    with fetching.connected(host, node_state) as store:
        execute(etcd_version.record(host, store))
        # A member without quorum would still give a snapshot, of data that may be stale.
        _take_scheduled(host, node_state, store, store.view().record)
