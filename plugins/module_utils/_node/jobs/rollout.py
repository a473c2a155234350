from __future__ import annotations

from ..._core.model.state import Peer
from ..._host.host import Host
from ..._steps.rollout.agent import Agent
from .job import Job, Shared

# All agents that wait share this rate.
_POLLS_A_SECOND, _SHORTEST_PAUSE, _LONGEST_PAUSE = 20, 2, 60


class Upgrade(Job):
    title = "Following the cluster's version"

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared)
        self._agent = Agent(host)
        # The servers have nothing more for this node under this mark.
        self._finished = ""

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return not node.is_server

    def turn(self) -> None:
        mark, self.pause = self._shared.rollout, _SHORTEST_PAUSE
        if mark in ("", self._finished) or not self._shared.node_state().identity.complete:
            return
        if self._agent.go_on():
            self._finished = mark
        else:
            self.pause = min(max(len(self._shared.nodes or ()) / _POLLS_A_SECOND, _SHORTEST_PAUSE), _LONGEST_PAUSE)
