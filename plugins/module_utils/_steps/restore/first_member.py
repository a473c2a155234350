"""Start the staged data as the one etcd member of a later epoch."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ..._core import formats, layout
from ..._core.model import state
from ..._core.model.state import ServerList
from ..._core.outcome import Change
from ..._core.rules import restoring
from ..._core.rules.restoring import Marker
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import aside, node_files
from ..._host.store.node_files import NodeState
from ..executor import Action, Step
from ..node import blank_host, founding, identity
from ..node.wanted import Wanted
from . import staging, superseded


def _unpack(host: Host, node_state: NodeState) -> None:
    node, epoch, version = node_state.node, node_state.identity.epoch, node_state.config.versions.etcd
    aside.move_etcd_data(host)
    unpacked = files.directory(host.disk, layout.ETCD_DATA) / "unpacked"
    revision = host.etcd.revision_of(version, staging.PREPARED)
    files.remove(host.disk, unpacked)
    host.etcd.unpack(
        version,
        staging.PREPARED,
        unpacked,
        node.name,
        node.peer_url,
        f"--initial-cluster-token={node_state.identity.cluster_id}-{epoch}",
        f"--bump-revision={restoring.revision_bump(epoch, revision)}",
        "--mark-compacted",
    )
    host.disk.rename(unpacked / "member", Path(layout.ETCD_DATA, "member"))
    host.disk.remove_empty_directory(unpacked)
    host.disk.sync(layout.ETCD_DATA)


def run(host: Host, wanted: Wanted, marker: Marker, restored: Change) -> Step:
    """The caller holds the node lock."""
    record, old = staging.opened(host, marker), node_files.load(host)
    node = wanted.at_address(host, old.node) if old else blank_host.new_node(host, wanted, record.settings)
    view = View(record, ServerList((node,)), marker.sealed)
    if old is None or old.identity.epoch != record.epoch:
        blank_host.check_prepared(host, node.roles, record.versions, wanted.stated)
        if old is not None:
            yield from superseded.move_aside(host)
        yield Action(lambda: identity.record(host, wanted, node, view, None, state.RESTORED))
    node_state = node_files.require(host)
    if not node_files.has_etcd_data(host):
        yield Action(lambda: _unpack(host, node_state))
    yield from founding.start_first_member(host, wanted, node_state, view)
    started = formats.dumps(replace(marker, state=restoring.STARTED))
    yield Action(lambda: files.write(host.disk, layout.RESTORE_MARKER, started), [restored])
