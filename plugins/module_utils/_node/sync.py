"""The sync service: keeps backends and pod routes current, renews certificates, and takes snapshots."""

from __future__ import annotations

import logging
import threading
import time
from dataclasses import replace

from .._core.errors import KeelError
from .._host.etcd.datastore import View
from .._host.linux import files
from .._host.store import node_files, revisions
from .._host.store.node_files import NodeState
from .._steps import fetching
from .._steps.cluster import janitor
from .._steps.join import agent, server
from .._steps.node import confirming, converge
from .._steps.restore import snapshot
from .node_watch import NodeWatch

_LOG = logging.getLogger(__name__)
_POLL_SECONDS = 5
_LONGEST_REST = 300
_SNAPSHOT_RETRY_SECONDS = 30


def _follow_as_server(own: NodeState, view: View) -> None:
    """It takes only the server list from the cluster. Trust changes on a server go through a playbook's gates."""
    applied = replace(fetching.cached(own), directory=view.directory)
    converge.apply_in_background(server.target(own, own.config, applied), server=True)
    if view.revision:
        with fetching.connected(own, view) as store:
            if store.member(own.node.name)[0] is not None:
                store.confirm(own.node.name, confirming.now())


class _Sync:
    def __init__(self) -> None:
        self._set_name, self._own = revisions.name(), node_files.require()
        self._followed: object = None
        self._rest_until = 0.0
        self.watch = NodeWatch(self._own.node, self._own.trust.settings)

    def _disk(self) -> NodeState:
        if self._set_name != revisions.name() or not self._own.identity.complete:
            self._set_name, self._own = revisions.name(), node_files.require()
        return self._own

    def _follow(self, view: View) -> None:
        with files.node_lock(seconds=_POLL_SECONDS):
            # What was fetched was vetted against a set that a playbook may have replaced since.
            if self._set_name != revisions.name():
                return
            own = self._own
            if own.node.is_server:
                _follow_as_server(own, view)
            else:
                agent.follow(own, fetching.join_client(own), view)
        self._followed = (self._set_name, view.record.version, view.directory)
        self._rest_until = time.monotonic() + min(_LONGEST_REST, own.trust.settings.cert_lifetime / 24)

    def turn(self) -> None:
        own = self._disk()
        try:
            view = fetching.fetch(own, fetching.join_client(own)).answer
        except KeelError:
            # Whatever is wrong with the cluster, a server can still renew its own certificates.
            if own.node.is_server:
                self._follow(fetching.cached(own))
            raise
        if (
            self._followed != (self._set_name, view.record.version, view.directory)
            or time.monotonic() > self._rest_until
        ):
            self._follow(view)
        names = self.watch.names
        if own.node.has_control_plane and view.revision and names is not None:
            with fetching.connected(own, view) as store:
                janitor.run(store, view, names)


def _take_snapshots() -> None:
    """In a thread of its own, since a large snapshot must not hold up the backends."""
    set_name, own = revisions.name(), node_files.require()
    while True:
        pause = _POLL_SECONDS
        try:
            if set_name != revisions.name():
                set_name, own = revisions.name(), node_files.require()
            if snapshot.is_due(own):
                snapshot.run_scheduled(own)
        except (KeelError, OSError, ImportError) as error:
            _LOG.warning("The scheduled snapshot failed: %s", error)
            pause = _SNAPSHOT_RETRY_SECONDS
        time.sleep(pause)


def main() -> None:
    sync, told = _Sync(), ""
    node = node_files.require().node
    runs_pods = node.runs_pods
    if node.has_etcd:
        threading.Thread(target=_take_snapshots, daemon=True).start()
    if runs_pods:
        sync.watch.start()
    while not runs_pods or sync.watch.is_alive():
        try:
            sync.turn()
            told = ""
        except files.NodeBusyError:
            continue
        except KeelError as error:
            if str(error) != told:
                _LOG.warning("%s", error)
            told = str(error)
        time.sleep(_POLL_SECONDS)
    raise KeelError("The watch of the Nodes has ended; systemd starts this service again.")
