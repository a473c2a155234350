"""Take retired keys out of `aside`. What may still be needed goes among the snapshots, and expires with them."""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._core.backups import names
from ..._core.model import state
from ..._core.model.record import RETIRE
from ..._core.pki import sealing
from ..._core.rules import retirement
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import aside, node_files, snapshots
from ..._host.store.node_files import NodeState
from .. import hooks
from ..executor import Step, change
from ..node.node_data import STAGED_RESTORE


def _files_in(host: Host, entry: Path) -> list[Path]:
    return [path for path in host.disk.glob(entry, "**/*") if not host.disk.is_directory(path)]


def _drop(host: Host, entry: Path) -> None:
    """The entry's record goes last, so that an interrupted run judges it the same again."""
    files.remove(host.disk, *(path for path in host.disk.glob(entry, "*") if path.name != state.TRUST_FILE), entry)


def _config(host: Host, node_state: NodeState, entry: Path) -> Step:
    earlier, trust, disk = aside.record_in(host, entry), node_state.trust, host.disk
    if earlier is not None and earlier.cluster_id != trust.cluster_id:
        return
    is_stale = retirement.has_retired_since(earlier, trust)
    if is_stale if earlier is None else retirement.is_superseded(earlier, trust):
        yield change("delete", str(entry), _drop, host, entry)
    elif earlier is not None:
        # A restore went back to before this entry. Snapshots from its time open with a token that may be nowhere else.
        token, kept = entry / state.TOKEN_FILE, entry / state.TRUST_FILE
        held = disk.read(token).splitlines()
        if (own := [each for each in held if each not in node_state.tokens]) != held:
            text = "".join(f"{each}\n" for each in own)
            yield change("delete", f"the copy of the present token in {entry}", files.write, disk, token, text)
        if is_stale and (rest := [path for path in disk.glob(entry, "*") if path not in (token, kept)]):
            yield change("delete", f"the retired keys in {entry}", files.remove, disk, *rest)


def _save_as_snapshot(host: Host, database: Path, path: Path, moment: float) -> None:
    disk = host.disk
    files.directory(disk, layout.SNAPSHOTS)
    with files.replacing(disk, path, 0o600, f"{database} cannot be saved as {path}") as written:
        disk.copy(database, written)
        snapshots.append_checksum(disk, written)
        disk.set_modified(written, moment)


def _etcd_data(host: Host, node_state: NodeState, entry: Path) -> Step:
    """After a restore the entry may be the only copy of the writes since the snapshot."""
    database, disk = entry / "member/snap/db", host.disk
    if disk.exists(database) and snapshots.is_database(disk, database):
        path = snapshots.path_of(names.short(node_state.trust, node_state.node.name, "aside", aside.stamp_of(entry)))
        yield change(
            "save", f"{entry} as {path}", _save_as_snapshot, host, database, path, disk.info(database).modified
        )
    yield change("delete", str(entry), _drop, host, entry)


def _abandoned_restore(host: Host, node_state: NodeState) -> Step:
    """Deletes a staged restore, with its token, that the cluster went on without. `restore` would stage it anew."""
    if node_state.trust.rotation.step == RETIRE and files.matching(host.disk, layout.RESTORE, STAGED_RESTORE):
        marker = node_files.restore_marker(host)
        if marker is None or sealing.header(marker.sealed).epoch != node_state.trust.epoch:
            yield change("delete", layout.RESTORE, files.clear, host.disk, layout.RESTORE, STAGED_RESTORE)


def run(host: Host, node_state: NodeState, *, is_unscrubbed: bool = False) -> Step:
    """Data that was moved aside before a scrub is older than its record says."""
    trust = node_state.trust
    for entry in aside.entries(host, "config"):
        yield from _config(host, node_state, entry) if _files_in(host, entry) else ()
    for entry in aside.entries(host, "etcd") if node_state.node.is_server else ():
        earlier = aside.record_in(host, entry)
        is_ours = earlier is None or earlier.cluster_id == trust.cluster_id
        if is_ours and (is_unscrubbed or retirement.has_retired_since(earlier, trust)):
            yield from _etcd_data(host, node_state, entry)
    for sweep in hooks.SWEEPS:
        yield from sweep(host, node_state)
    yield from _abandoned_restore(host, node_state)
