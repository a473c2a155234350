"""End the old epoch on the servers, and start the restored one. `site` does the rest."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from ..._core import formats, layout
from ..._core.model import state
from ..._core.model.state import ServerList
from ..._core.outcome import Change, Outcome
from ..._core.pki import leaves, node_certificates
from ..._core.rules import restoring
from ..._host.etcd import scratch as scratch_etcd
from ..._host.etcd.datastore import View
from ..._host.linux import files
from ..._host.store import aside, node_files
from ..._host.store.node_files import NodeState
from ..join import enrolment
from ..node import founding, node_data, node_request
from ..node.node_request import NodeRequest
from . import staging as restore_stage
from . import superseded


def stop(epoch: int) -> Outcome:
    """A server that has joined the restored `epoch` already keeps running."""
    with files.node_lock():
        own = node_files.load()
        return Outcome(superseded.stop(dry_run=False) if own and own.identity.epoch != epoch else ())


def _unpack(own: NodeState) -> None:
    aside.move_etcd_data()
    unpacked, node, epoch = files.directory(layout.ETCD_DATA) / "unpacked", own.node, own.identity.epoch
    revision = scratch_etcd.revision(own.config.versions.etcd, restore_stage.PREPARED)
    scratch_etcd.unpack(
        own.config.versions.etcd,
        restore_stage.PREPARED,
        unpacked,
        node.name,
        node.peer_url,
        f"--initial-cluster-token={own.identity.cluster_id}-{epoch}",
        f"--bump-revision={restoring.revision_bump(epoch, revision)}",
        "--mark-compacted",
    )
    (unpacked / "member").rename(Path(layout.ETCD_DATA, "member"))
    unpacked.rmdir()
    files.sync(layout.ETCD_DATA)


def start(request: NodeRequest) -> Outcome:
    restored = Change("restore", "etcd here, as the one member of a later epoch")
    with files.node_lock():
        marker, own = node_files.require_restore_marker(), node_files.load()
        if marker.state == restoring.STARTED:
            return Outcome()
        request, record = replace(request, origin=state.RESTORED), restore_stage.opened(marker)
        node = node_request.at_asked_address(request, own.node) if own else node_request.new_node(request)
        view, changes = View(record, ServerList((node,)), marker.sealed), [restored]
        if own is None or own.identity.epoch != record.epoch:
            node_request.check_prepared(node.roles, record.versions)
            changes += superseded.set_aside(dry_run=False) if own else ()
            node_files.password(create=True)
            issued = node_certificates.issue(leaves.of(node, record.settings), record, time.time())
            own = enrolment.record_identity(request, node, view, issued)
        if not node_files.has_etcd_data():
            _unpack(own)
        changes += founding.start_first_member(request, own, view)[1]
        files.write(layout.RESTORE_MARKER, formats.dumps(replace(marker, state=restoring.STARTED)))
    return Outcome(tuple(changes))


def finish() -> Outcome:
    with files.node_lock():
        if node_files.restore_marker() is None:
            return Outcome()
        files.clear(layout.RESTORE, node_data.STAGED_RESTORE)
    return Outcome((Change("delete", layout.RESTORE),))
