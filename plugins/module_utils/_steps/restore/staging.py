"""Verify a snapshot and make the restored cluster's data from it, in isolation. Nothing is stopped yet."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..._core import formats, layout
from ..._core.components import units
from ..._core.errors import KeelError, refuse_all
from ..._core.model import roles, settings, tokens
from ..._core.model.record import ETCD, TOKEN, Record
from ..._core.outcome import Change, Outcome
from ..._core.pki import keygen, sealing
from ..._core.rules import restoring
from ..._core.rules.restoring import Marker
from ..._host.etcd import datastore
from ..._host.etcd import scratch as scratch_etcd
from ..._host.etcd.client import Etcd
from ..._host.etcd.datastore import Datastore
from ..._host.linux import files, systemd
from ..._host.store import node_files, snapshots
from . import source as restore_source
from .source import Source

PREPARED = Path(layout.RESTORE, "prepared.db")
_TOKEN = Path(layout.RESTORE, "token")
_SHRINK_SECONDS = 900
_ETCD_UNIT = units.service(units.DATASTORE)
_NODE_OBJECTS = "/registry/minions/"


@dataclass(frozen=True)
class StageRequest:
    source: Source
    confirm: str
    token: str = field(default="", repr=False)
    # What the inventory's hosts remember.
    cluster_id: str = ""
    epoch_seen: int = 0
    node_names: tuple[str, ...] = ()


def opened(marker: Marker) -> Record:
    return sealing.unseal(marker.sealed, files.read(_TOKEN).splitlines())


def _check(request: StageRequest, record: Record) -> None:
    given = request.source.given
    problems = settings.disagreements(record.name, record.settings, given)
    if given.get("cluster_name", record.name) != record.name:
        refuse_all(
            [
                f"The inventory and the snapshot disagree: keel_cluster_name is {given['cluster_name']}, and the "
                f"snapshot is of {record.name}. Use a snapshot of that cluster, or the inventory of this one."
            ]
        )
    if request.cluster_id not in ("", record.cluster_id):
        problems.append(
            f"The snapshot is of {record.name}, and the hosts belong to another cluster. Use a snapshot of theirs, or "
            "blank hosts. reset makes them blank, and deletes their data and their snapshots."
        )
    else:
        problems += restoring.unconfirmed(request.confirm, record.name)
    if record.versions.overridden(given) != record.versions:
        problems.append(
            f"The snapshot is of Kubernetes {record.versions.kubernetes} and etcd {record.versions.etcd}. "
            "Set the versions to those, or leave them unset."
        )
    refuse_all(problems)


def _rewrite(request: StageRequest, etcd: Etcd, at_hand: Sequence[str]) -> tuple[Record, str, list[str]]:
    """Returns the new record, sealed too, and the agents that the inventory lacks."""
    entry = etcd.read(datastore.RECORD).get(datastore.RECORD)
    if entry is None:
        raise KeelError("The snapshot holds no bootstrap record, so it is not of a kubekeel cluster. Use another.")
    old = sealing.unseal(entry.value, at_hand)
    _check(request, old)
    record = restoring.restored(old, keygen.new_key(ETCD, time.time()), request.epoch_seen, time.time())
    store, strangers = Datastore.on(etcd, at_hand), []
    for name, member in store.members().items():
        if member.node.is_server:
            store.forget(name)
        if name not in request.node_names:
            if member.node.is_server:
                etcd.write({_NODE_OBJECTS + name: None})
            else:
                strangers.append(name)
    sealed = sealing.seal(record)
    for key in etcd.read(datastore.SERVERS, datastore.LOCK):
        etcd.write({key: None})
    etcd.write({datastore.RECORD: sealed})
    return record, sealed, strangers


def _stage(request: StageRequest, etcd_version: str) -> Outcome:
    own = node_files.load()
    at_hand = [tokens.server_secret(request.token)] if request.token else own.tokens if own else []
    if not at_hand:
        raise KeelError("A snapshot opens only with the server token. Set keel_token.")
    database = files.directory(layout.RESTORE) / "snapshot.db"
    try:
        name = restore_source.obtain(request.source, database)
        with scratch_etcd.serving(etcd_version, database) as (etcd, alarms):
            record, sealed, strangers = _rewrite(request, etcd, at_hand)
            for key in tokens.held_by(record.keys[TOKEN], tokens.digest(at_hand[0])) if request.token else ():
                Datastore.on(etcd, at_hand).note_token_exported(key)
            etcd.shrink(_SHRINK_SECONDS)
            # From here on, an earlier restore's files no longer belong together.
            files.remove(layout.RESTORE_MARKER)
            size = snapshots.write(etcd, PREPARED).stat().st_size
        restoring.check_fits(size, settings.for_node(roles.ALL, request.source.given))
    except KeelError as error:
        raise KeelError(f"{error} No service was stopped.") from None
    finally:
        database.unlink(missing_ok=True)
    files.write(_TOKEN, "".join(f"{key.secret}\n" for key in record.keys[TOKEN]))
    files.write(layout.RESTORE_MARKER, formats.dumps(Marker(request.source.label, restoring.STAGED, sealed)))
    warning = (
        f"These agents are not in the inventory: {', '.join(strangers)}. Each comes back by itself only if it trusts "
        "the snapshot's server CA and a server has an address that it knows. Otherwise add it to the inventory."
    )
    warnings = [f"etcd had the alarm {alarm} when this data was saved. It is disarmed." for alarm in alarms]
    return Outcome((Change("verify", name),), warnings=(*warnings, *([warning] if strangers else ())))


def _is_staged(source: Source) -> bool:
    """A survivor that has not been stopped since may have had quorum again, and taken writes."""
    marker, own = node_files.restore_marker(), node_files.load()
    if marker is None or marker.source != source.label:
        return False
    unstopped = own is not None and own.identity.epoch != opened(marker).epoch
    return not (source.snapshot == restoring.SURVIVOR and unstopped and systemd.is_enabled(_ETCD_UNIT))


def run(request: StageRequest, etcd_version: str) -> Outcome:
    with files.node_lock():
        outcome = Outcome() if _is_staged(request.source) else _stage(request, etcd_version)
        marker = node_files.require_restore_marker()
        record = opened(marker)
        _check(request, record)
    versions = {"kubernetes_version": record.versions.kubernetes, "etcd_version": record.versions.etcd}
    return Outcome(outcome.changes, {"versions": versions, "epoch": record.epoch}, outcome.warnings)
