"""These jobs run the built-in pod network: its rules, the admission of pods, and the tunnels."""

from __future__ import annotations

from ..._core.errors import KeelError
from ..._core.model.state import Peer
from ..._core.model.stored_settings import ClusterSettings
from ..._core.rules import pace
from .job import LOG, Job

# The host's devices and settings are read every so many turns.
_HOST_TURNS = 5


class NetworkJob(Job):
    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.runs_pods

    @staticmethod
    def is_enabled(settings: ClusterSettings) -> bool:
        return settings.cni == "builtin"


class Guard(NetworkJob):
    title, pause, pause_after_error = "Guarding the pod network", 1, 1
    _turns = 0

    def _start(self) -> None:
        """The backstop comes after the tables, since it drops whatever they have not judged."""
        self._host.pod_guard.serve(self._shared.admission.answer)
        try:
            self._host.pod_guard.hold_backstop(self._shared.node_state().trust.settings.families)
        except (KeelError, OSError) as error:
            LOG.warning("%s", error)

    def turn(self) -> None:
        shared = self._shared
        if shared.firewall.repair():
            shared.note_repair("pod_network", "Repairing the pod network: its rules were changed")
        if self._turns % _HOST_TURNS == 0:
            shared.firewall.follow_host(shared.node_state().trust.settings)
        if not self._turns:
            self._start()
        self._turns += 1


class Policies(NetworkJob):
    title, pause_after_error = "Following the network policies", 1

    def turn(self) -> None:
        # A server holds the question until the rules change.
        self.pause = 0.02 if self._shared.admission.follow() else 2


class Peers(NetworkJob):
    """This is apart from the watch of the Nodes, so that the changes that come during one turn share the next."""

    title = "Following the other nodes"
    pause_after_error = 0.5

    def turn(self) -> None:
        shared = self._shared
        shared.has_new_routes.clear()
        self.pause = pace.new_peers(len(shared.node_routes))
        shared.tunnels.follow(shared.node_routes)

    def rest(self, seconds: float) -> None:
        super().rest(seconds)
        if not self._last_error:
            self._shared.has_new_routes.wait()


class Tunnel(NetworkJob):
    title, pause, pause_after_error = "Keeping the tunnels", 1, 1

    def turn(self) -> None:
        if self._shared.tunnels.turn():
            self._shared.note_repair("pod_network", "Repairing the pod network: its WireGuard device was changed")
