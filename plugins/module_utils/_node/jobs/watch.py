from __future__ import annotations

import abc
from typing import Generic, TypeVar

from ..._core.network import tunnels
from ..._core.network.tunnels import NodeRoute
from ..._core.rules import pace
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from ..._host.remote.kube_watch import Mirror
from .job import PodJob, Shared

T = TypeVar("T")


class Watch(PodJob, Generic[T]):
    pause = pause_after_error = 0.5

    def __init__(self, host: Host, shared: Shared, path: str, **selectors: str) -> None:
        super().__init__(host, shared)
        self._api = host.kube.as_kube_proxy()
        self._mirror = Mirror(self._api, path, self._essence, lambda _changes: self._publish(), **selectors)

    @abc.abstractmethod
    def _essence(self, document: Object) -> T:
        """Returns the part of an object that is kept. A change of any other part is passed over."""

    @abc.abstractmethod
    def _publish(self) -> None:
        """Runs after each change of the watched objects."""

    def turn(self) -> None:
        self._mirror.turn(pace.watch(len(self._shared.nodes or ())))


class Nodes(Watch[NodeRoute]):
    title = "Following the Nodes"

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared, kube.NODES)

    def _essence(self, document: Object) -> NodeRoute:
        return tunnels.route(document)

    def _publish(self) -> None:
        nodes = dict(self._mirror.by_key)
        self._shared.nodes = {name: each.ip for name, each in nodes.items()}
        if self._shared.node_state().trust.settings.cni == "builtin":
            self._shared.node_routes = nodes
            self._shared.has_new_routes.set()
