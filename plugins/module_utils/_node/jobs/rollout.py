from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.model.state import Peer
from .job import Job

if TYPE_CHECKING:
    from ..._steps.rollout.agent import Agent

# All agents that wait share this rate.
_POLLS_A_SECOND, _SHORTEST_PAUSE, _LONGEST_PAUSE = 20, 2, 60


class Upgrade(Job):
    title = "Following the cluster's version"
    _agent: Agent | None = None
    # The servers have nothing more for this node under this mark.
    _finished = ""

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return not node.is_server

    def turn(self) -> None:
        mark, self.pause = self._shared.rollout, _SHORTEST_PAUSE
        if mark in ("", self._finished) or not self._shared.node_state().identity.complete:
            return
        # A node loads these steps only once there is a rollout.
        from ..._steps.rollout.agent import Agent

        self._agent = self._agent or Agent(self._host)
        if self._agent.go_on():
            self._finished = mark
        else:
            self.pause = min(max(len(self._shared.nodes or ()) / _POLLS_A_SECOND, _SHORTEST_PAUSE), _LONGEST_PAUSE)
