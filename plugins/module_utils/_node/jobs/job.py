from __future__ import annotations

import abc
import logging
import threading

from ..._core.errors import KeelError
from ..._core.model.state import Peer
from ..._core.model.stored_settings import ClusterSettings
from ..._core.network.tunnels import Nodes
from ..._core.rules.dns_detours import Routes
from ..._host.host import Host
from ..._host.store import node_files, revisions
from ..._host.store.node_files import NodeState
from ..._steps.network.admission import Admission
from ..._steps.network.firewall import Firewall
from ..._steps.network.tunnel import Tunnels

LOG = logging.getLogger(__name__)
_REPAIRS = ("connections", "dns", "emptied_files", "forwarding", "kernel", "kube_proxy", "pod_network", "service_route")


class Shared:
    def __init__(self, host: Host) -> None:
        self._host, self._read = host, (revisions.name(host), node_files.require(host))
        # This maps Node names to addresses, and is None until the first list has come.
        self.nodes: dict[str, str] | None = None
        # This is the mark of the rollout, from the last answer of a server.
        self.rollout = ""
        # The routes stay as last seen while the API is down.
        self.dns_routes: Routes = {}
        self.node_routes: Nodes = {}
        self.has_new_routes = threading.Event()
        self.firewall = Firewall(host, self._read[1].node, self._read[1].trust.settings)
        self.admission = Admission(host, self.firewall, self.node_state)
        self.tunnels = Tunnels(host, self.firewall, self.node_state)
        self.repairs = dict.fromkeys(_REPAIRS, 0)

    def current(self) -> tuple[str, NodeState]:
        """Returns the config revision's name and the node's state, which is read again only if it may have changed."""
        read, revision = self._read, revisions.name(self._host)
        has_joined_since = not read[1].identity.complete and node_files.has_joined(self._host)
        if read[0] != revision or has_joined_since:
            read = self._read = revision, node_files.require(self._host)
        return read

    def node_state(self) -> NodeState:
        return self.current()[1]

    def note_repair(self, kind: str, what: str) -> None:
        self.repairs[kind] += 1
        LOG.info("%s", what)


class Job(abc.ABC):
    """Each job has a thread, so that neither a large snapshot nor a cluster that is down holds up the others."""

    title: str
    # These are the seconds until the next turn. A turn may set them.
    pause: float = 5
    pause_after_error: float = 5

    def __init__(self, host: Host, shared: Shared) -> None:
        self._host, self._shared, self._last_error = host, shared, ""

    @staticmethod
    def runs_on(node: Peer) -> bool:
        return True

    @staticmethod
    def is_enabled(settings: ClusterSettings) -> bool:
        """Only settings that are fixed at founding may decide this."""
        return True

    @abc.abstractmethod
    def turn(self) -> None: ...

    def rest(self, seconds: float) -> None:
        self._host.clock.sleep(seconds)

    def attempt(self) -> float:
        """Takes a turn, and returns the pause after it. An error that keeps coming is logged once."""
        try:
            self.turn()
        except (KeelError, OSError, ImportError) as error:
            if str(error) != self._last_error:
                LOG.warning("%s failed: %s", self.title, error)
            self._last_error = str(error)
            return self.pause_after_error
        self._last_error = ""
        return self.pause


class PodJob(Job):
    @staticmethod
    def runs_on(node: Peer) -> bool:
        return node.runs_pods
