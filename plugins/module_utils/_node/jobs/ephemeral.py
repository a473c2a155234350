"""These jobs are for agents that an autoscaler owns. Another agent loads none of their steps."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.model.state import Peer
from .job import Job
from .revocations import DatastoreJob

if TYPE_CHECKING:
    from ..._steps.ephemeral import departures, returning

_LEASES_A_SECOND, _LONGEST_PAUSE = 100, 20


class Departures(DatastoreJob):
    title = "Removing ephemeral nodes"
    _work: departures.Departures | None = None

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.has_control_plane

    def turn(self) -> None:
        from ..._steps.ephemeral import departures

        self._work, store = self._work or departures.Departures(self._host), self._store()
        self.pause = max(Job.pause, min(len(self._shared.nodes or ()) / _LEASES_A_SECOND, _LONGEST_PAUSE))
        self._work.remove_silent(store)
        self._work.fold(store)
        self._work.sweep(store)


class Return(Job):
    # A join server bars an address that it refuses too often.
    title, pause, pause_after_error = "Staying in the cluster", 10, 30
    _work: returning.Return | None = None

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return not node.is_server

    def turn(self) -> None:
        node_state = self._shared.node_state()
        if node_state.config.settings.node_ephemeral:
            from ..._steps.ephemeral import returning

            self._work = self._work or returning.Return(self._host)
            self._work.turn(node_state)
