"""Verify a snapshot and make the restored cluster's data from it, in isolation. Nothing is stopped yet."""

from __future__ import annotations

import hashlib
from pathlib import Path

from ..._core import formats, layout
from ..._core.backups.later import Outcome
from ..._core.components import units
from ..._core.errors import KeelError, refuse_all
from ..._core.model import roles, settings, tokens
from ..._core.model.record import ETCD, TOKEN, Record
from ..._core.model.settings import Versions
from ..._core.pki import keygen, sealing
from ..._core.revocation import rules
from ..._core.revocation.section import NODE
from ..._core.rules import restoring
from ..._core.rules.restoring import Marker
from ..._host.etcd import datastore, scratch
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.linux import files, unit_links
from ..._host.store import node_files
from .. import executor
from ..backups import drill, opening
from ..backups.opening import Opened
from ..backups.request import LackingError
from ..executor import Report, Step, change
from . import free_pages, retiring, source
from .request import StageRequest

PREPARED = Path(layout.RESTORE, "prepared.db")
_TOKEN = Path(layout.RESTORE, "token")
_COMPACT_SECONDS, _LABEL_BYTES = 900, 4096
_ETCD_UNIT = units.service(units.DATASTORE)


def opened(host: Host, marker: Marker) -> Record:
    return sealing.unseal(marker.sealed, host.disk.read(_TOKEN).splitlines())


def _check(request: StageRequest, record: Record) -> None:
    refuse_all(restoring.problems(record, request.source.settings, request.source.owner.cluster_id, request.confirm))


def _rewrite(store: Datastore, request: StageRequest, record: Record) -> tuple[list[str], list[str]]:
    """Returns the agents, and the servers, that the inventory lacks."""
    etcd, unlisted, dropped = store.etcd, [], []
    for name, member in store.members().items():
        if member.node.is_server:
            store.forget(name)
        if name not in request.node_names:
            if member.node.is_server:
                etcd.write({retiring.NODE_OBJECTS + name: None})
                dropped.append(name)
            else:
                unlisted.append(name)
    for key in etcd.read(datastore.SERVERS, datastore.LOCK, datastore.SNAPSHOT_BEGUN):
        etcd.write({key: None})
    for token in request.source.named_tokens:
        for held in tokens.held_by(record.keys[TOKEN], tokens.digest(token)):
            store.note_token_exported(held)
    return unlisted, dropped


def _notes(request: StageRequest, found: Opened, outcome: Outcome, now: float) -> list[str]:
    named = request.source.named_tokens[:1]
    is_stale = any(not tokens.held_by(outcome.record.keys[TOKEN], tokens.digest(each)) for each in named)
    return [
        restoring.described(found.snapshot, found.record.versions, now),
        *outcome.notes,
        *(["keel_token is not the cluster's token now. Change it, or leave it unset."] if is_stale else []),
    ]


def _prepare(host: Host, request: StageRequest, found: Opened) -> tuple[Marker, Record, list[str]]:
    """Writes the restored cluster's data. Returns its marker and record, and warnings."""
    old, owner, now = found.record, request.source.owner, host.clock.now()
    _check(request, old)
    versions = Versions(old.versions.kubernetes, request.etcd_version or old.versions.etcd)
    opening.require_programs(host, versions)
    outcome, line = retiring.decide(host, request, found), owner.line if owner.cluster_id else None
    record = restoring.restored(outcome.record, keygen.new_key(ETCD, now), request.latest_epoch, now, line)
    folder = Path(layout.RESTORE)
    with scratch.unpacked(host, versions.etcd, found.path, folder):
        files.remove(host.disk, folder / "download.db", folder / "snapshot.db")
        with scratch.running(host, versions.etcd, folder) as (etcd, alarms):
            store = Datastore(etcd, ())
            retiring.end_admissions(store, outcome, request.node_names)
            unlisted, dropped = _rewrite(store, request, record)
            record = rules.merged(record, [rules.new(record, NODE, name, now) for name in dropped])
            sealed = sealing.seal(record)
            warnings = list(executor.execute(retiring.rewrite_objects(host, request, etcd, old, record)).warnings)
            etcd.write({datastore.RECORD: sealed})
            etcd.compact(_COMPACT_SECONDS)
        free_pages.clear(host, versions.etcd, folder, settings.for_node(roles.ALL, request.source.settings))
        # From here on, an earlier restore's files no longer belong together.
        files.remove(host.disk, layout.RESTORE_MARKER)
        files.commit(host.disk, scratch.database(folder), PREPARED, 0o600)
    warnings += (f"etcd had the alarm {alarm} when this data was saved. It is disarmed." for alarm in alarms)
    if unlisted:
        warnings.append(
            f"These agents are not in the inventory: {', '.join(unlisted)}. Each comes back by itself only if it "
            "trusts the cluster's server CA and a server has an address that it knows. "
            "Otherwise add it to the inventory."
        )
    notes = tuple(_notes(request, found, outcome, now))
    return Marker(_source_label(host, request), restoring.STAGED, sealed, notes), record, warnings


def _source_label(host: Host, request: StageRequest) -> str:
    """Tells a rerun whether it is the same restore.

    A plain snapshot ends with its checksum, and a sealed one with a tag under a key that no other file has.
    """
    if not (upload := request.source.upload):
        return request.source.snapshot
    with host.disk.open(upload, "rb") as stream:
        stream.seek(max(host.disk.info(upload).size - _LABEL_BYTES, 0))
        return hashlib.sha256(stream.read()).hexdigest()


def _stage(host: Host, request: StageRequest) -> Step:
    disk, folder = host.disk, files.directory(host.disk, layout.RESTORE)
    try:
        found = source.obtain(host, request.source, folder)
        marker, record, warnings = _prepare(host, request, found)
    except LackingError:
        raise
    except KeelError as error:
        raise KeelError(f"{error} No service was stopped.") from None
    finally:
        files.remove(disk, folder / "download.db", folder / "snapshot.db")

    def mark_staged() -> None:
        files.write(disk, _TOKEN, "".join(f"{key.secret}\n" for key in record.keys[TOKEN]))
        files.write(disk, layout.RESTORE_MARKER, formats.dumps(marker))

    yield change("verify", found.snapshot.place, mark_staged)
    yield Report(warnings=warnings)


def _is_staged(host: Host, request: StageRequest) -> bool:
    """A cluster that has not been stopped since may have taken writes and snapshots, or revoked something."""
    marker, node_state = node_files.restore_marker(host), node_files.load(host)
    if marker is None or marker.source != _source_label(host, request):
        return False
    unstopped = node_state is not None and node_state.identity.epoch != opened(host, marker).epoch
    return not (unstopped and unit_links.is_enabled(host, _ETCD_UNIT))


def run(host: Host, request: StageRequest) -> Step:
    """It works in the staging directory while it plans, so it has no check mode. The caller holds the node lock."""
    if not _is_staged(host, request):
        yield from _stage(host, request)
    marker = node_files.require_restore_marker(host)
    record = opened(host, marker)
    _check(request, record)
    yield Report({**restoring.told(record, marker.notes), "epoch": record.epoch})


def expected(host: Host, request: StageRequest) -> Step:
    snapshot, record = drill.examined(host, request.source, opening.locate(host, request.source))
    _check(request, record)
    yield Report(restoring.told(record, [restoring.described(snapshot, record.versions, host.clock.now())]))
