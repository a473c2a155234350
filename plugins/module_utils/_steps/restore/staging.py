"""Verify a snapshot and make the restored cluster's data from it, in isolation. Nothing is stopped yet."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..._core import formats, layout
from ..._core.components import units
from ..._core.errors import KeelError, refuse_all
from ..._core.model import roles, settings, tokens
from ..._core.model.record import ETCD, TOKEN, Record
from ..._core.pki import keygen, sealing
from ..._core.rules import restoring
from ..._core.rules.restoring import Marker
from ..._host.etcd import datastore, scratch
from ..._host.etcd.client import Etcd
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.linux import files, unit_links
from ..._host.store import node_files, snapshots
from ..executor import Report, Step, change
from . import source
from .request import StageRequest

PREPARED = Path(layout.RESTORE, "prepared.db")
_TOKEN = Path(layout.RESTORE, "token")
_SHRINK_SECONDS = 900
_ETCD_UNIT = units.service(units.DATASTORE)
_NODE_OBJECTS = "/registry/minions/"


def opened(host: Host, marker: Marker) -> Record:
    return sealing.unseal(marker.sealed, host.disk.read(_TOKEN).splitlines())


def _check(request: StageRequest, record: Record) -> None:
    stated = request.settings
    problems = settings.disagreements(record.name, record.settings, stated)
    if stated.get("cluster_name", record.name) != record.name:
        refuse_all(
            [
                f"The inventory and the snapshot disagree: keel_cluster_name is {stated['cluster_name']}, and the "
                f"snapshot is of {record.name}. Use a snapshot of that cluster, or the inventory of this one."
            ]
        )
    if request.cluster_id not in ("", record.cluster_id):
        problems.append(
            f"The snapshot is of {record.name}, and the hosts belong to another cluster. Use a snapshot of theirs, or "
            "blank hosts. reset makes them blank, and deletes their data and their automatic snapshots."
        )
    else:
        problems += restoring.unconfirmed(request.confirm, record.name)
    if record.versions.overridden(stated) != record.versions:
        problems.append(
            f"The snapshot is of Kubernetes {record.versions.kubernetes} and etcd {record.versions.etcd}. "
            "Set the versions to those, or leave them unset."
        )
    refuse_all(problems)


def _rewrite(host: Host, request: StageRequest, etcd: Etcd, at_hand: Sequence[str]) -> tuple[Record, str, list[str]]:
    """Returns the new record, sealed too, and the agents that the inventory lacks."""
    entry = etcd.read(datastore.RECORD).get(datastore.RECORD)
    if entry is None:
        raise KeelError("The snapshot holds no bootstrap record, so it is not of a kubekeel cluster. Use another.")
    old = sealing.unseal(entry.value, at_hand)
    _check(request, old)
    record = restoring.restored(old, keygen.new_key(ETCD, host.clock.now()), request.latest_epoch, host.clock.now())
    store, unlisted = Datastore(etcd, at_hand), []
    for name, member in store.members().items():
        if member.node.is_server:
            store.forget(name)
        if name not in request.node_names:
            if member.node.is_server:
                etcd.write({_NODE_OBJECTS + name: None})
            else:
                unlisted.append(name)
    sealed = sealing.seal(record)
    for key in etcd.read(datastore.SERVERS, datastore.LOCK):
        etcd.write({key: None})
    etcd.write({datastore.RECORD: sealed})
    return record, sealed, unlisted


def _source_label(host: Host, request: StageRequest) -> str:
    """Tells a rerun whether it is the same restore."""
    return files.sha256(host.disk, request.upload) if request.upload else request.snapshot


def _stage(host: Host, request: StageRequest) -> Step:
    disk, node_state = host.disk, node_files.load(host)
    at_hand = [tokens.server_secret(request.token)] if request.token else node_state.tokens if node_state else []
    if not at_hand:
        raise KeelError("A snapshot opens only with the server token. Set keel_token.")
    database = files.directory(disk, layout.RESTORE) / "snapshot.db"
    try:
        name, digest = source.obtain(host, request, database)
        with scratch.serving(host, request.etcd_version, database) as (etcd, alarms):
            record, sealed, unlisted = _rewrite(host, request, etcd, at_hand)
            for key in tokens.held_by(record.keys[TOKEN], tokens.digest(at_hand[0])) if request.token else ():
                Datastore(etcd, at_hand).note_token_exported(key)
            etcd.shrink(_SHRINK_SECONDS)
            # From here on, an earlier restore's files no longer belong together.
            files.remove(disk, layout.RESTORE_MARKER)
            snapshots.write(disk, etcd, PREPARED)
        restoring.check_fits(disk.info(PREPARED).size, settings.for_node(roles.ALL, request.settings))
    except KeelError as error:
        raise KeelError(f"{error} No service was stopped.") from None
    finally:
        disk.remove_file(database)

    def mark_staged() -> None:
        files.write(disk, _TOKEN, "".join(f"{key.secret}\n" for key in record.keys[TOKEN]))
        marker = Marker(digest if request.upload else request.snapshot, restoring.STAGED, sealed)
        files.write(disk, layout.RESTORE_MARKER, formats.dumps(marker))

    yield change("verify", name, mark_staged)
    yield Report(warnings=[f"etcd had the alarm {alarm} when this data was saved. It is disarmed." for alarm in alarms])
    if unlisted:
        warning = (
            f"These agents are not in the inventory: {', '.join(unlisted)}. Each comes back by itself only if it "
            "trusts the snapshot's server CA and a server has an address that it knows. "
            "Otherwise add it to the inventory."
        )
        yield Report(warnings=[warning])


def _is_staged(host: Host, request: StageRequest) -> bool:
    """A survivor that has not been stopped since may have had quorum again, and taken writes."""
    marker, node_state = node_files.restore_marker(host), node_files.load(host)
    if marker is None or marker.source != _source_label(host, request):
        return False
    unstopped = node_state is not None and node_state.identity.epoch != opened(host, marker).epoch
    return not (request.snapshot == restoring.SURVIVOR and unstopped and unit_links.is_enabled(host, _ETCD_UNIT))


def run(host: Host, request: StageRequest) -> Step:
    """It works in the staging directory while it plans, so it has no check mode. The caller holds the node lock."""
    if not _is_staged(host, request):
        yield from _stage(host, request)
    record = opened(host, node_files.require_restore_marker(host))
    _check(request, record)
    versions = {"kubernetes_version": record.versions.kubernetes, "etcd_version": record.versions.etcd}
    yield Report({"versions": versions, "epoch": record.epoch})
