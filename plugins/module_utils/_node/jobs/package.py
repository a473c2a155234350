from __future__ import annotations

from ..._core.model.state import Peer
from ..._core.rules import pace
from ..._host.store import node_package
from ..._steps.following import follower
from .job import Job


class Package(Job):
    title = "Following the cluster's package"

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return not node.is_server

    def turn(self) -> None:
        node_state = self._shared.node_state()
        if not node_state.identity.complete:
            return
        try:
            follower.turn(self._host, node_state)
        finally:
            pause = pace.package_poll(len(self._shared.nodes or ()))
            is_awaited = node_package.note(self._host.disk).is_under_way
            self.pause = self.pause_after_error = Job.pause if is_awaited else pause
