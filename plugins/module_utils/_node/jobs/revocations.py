"""An agent loads none of this job's steps."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.model.state import Peer
from .job import LOG, Job

if TYPE_CHECKING:
    from ..._host.etcd.datastore import Datastore

# Without news in the record, the files are still written this often, since the operator's authorizers may change.
_REST_SECONDS = 15


class DatastoreJob(Job):
    _connected: tuple[str, Datastore] | None = None

    def _store(self) -> Datastore:
        """The connection follows the node's config revision, and so its certificates and server list."""
        from ..._host.etcd.datastore import Datastore
        from ..._steps import fetching

        revision, node_state = self._shared.current()
        if self._connected is None or self._connected[0] != revision:
            if self._connected is not None:
                self._connected[1].etcd.close()
            etcd = self._host.etcd.connect(fetching.endpoints(node_state))
            self._connected = revision, Datastore(etcd, node_state.tokens)
        return self._connected[1]


class Revocations(DatastoreJob):
    title, pause, pause_after_error = "Enforcing the revocations", 1, 1
    # This has the connection, and the revision of the record that was last applied through it.
    _applied: tuple[Datastore, int] | None = None
    _rest_until = 0.0

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.is_server

    def turn(self) -> None:
        from ..._steps.network import expelling
        from ..._steps.revocation import enforcing, ledger, own_access

        host, store = self._host, self._store()
        view = store.view()
        if (store, view.revision) != self._applied or host.clock.monotonic() >= self._rest_until:
            host.connections.note_beginnings()
            own_access.grant(store.etcd, view.record)
            for connection in enforcing.apply(host, store).values["ended"]:
                LOG.info("Ended the connection from %s, for a revoked certificate", connection)
            self._applied, self._rest_until = (store, view.revision), host.clock.monotonic() + _REST_SECONDS
            ledger.hand_in(host, store)
        for name in expelling.run(host, store, view, self._shared.node_routes):
            LOG.info("Took the revoked node %s off the pod network", name)
