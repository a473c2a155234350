"""Each job has a thread, so a slow store holds up no snapshot. An agent loads none of their steps."""

from __future__ import annotations

from ..._core.model.state import Peer
from .job import Job


class Snapshots(Job):
    title, pause_after_error = "The scheduled snapshot", 30

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.has_etcd

    def turn(self) -> None:
        from ..._steps.restore import snapshot

        node_state = self._shared.node_state()
        if snapshot.is_due(self._host, node_state):
            snapshot.run_scheduled(self._host, node_state)


class Copies(Job):
    title, pause, pause_after_error = "Copying a snapshot to S3", 2, 15

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.is_server

    def turn(self) -> None:
        node_state = self._shared.node_state()
        if node_state.config.settings.s3_url:
            from ..._steps.backups import copies

            copies.copy_next(self._host, node_state)


class Proofs(Job):
    title, pause, pause_after_error = "The daily proof of a backup", 60, 600

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.has_etcd

    def turn(self) -> None:
        from ..._steps.backups import proof

        proof.daily(self._host, self._shared.node_state())
