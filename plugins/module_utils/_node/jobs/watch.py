from __future__ import annotations

import abc
from typing import Generic, TypeVar
from urllib.parse import urlencode

from ..._core import ips, values
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from .job import PodJob, Shared
from .pod_routes import Route

T = TypeVar("T")

_WATCH_SECONDS = 60


class Watch(PodJob, Generic[T]):
    pause = pause_after_error = 0.5

    def __init__(self, host: Host, shared: Shared, path: str, **selectors: str) -> None:
        super().__init__(host, shared)
        self._api, self._path, self._selectors = host.kube.as_kube_proxy(), path, selectors
        self._by_name: dict[str, T] = {}
        # The watch goes on from here. While it is empty, the list must be read first.
        self._revision = ""

    @abc.abstractmethod
    def _essence(self, document: Object) -> T:
        """Returns the part of an object that is kept. A change of any other part is passed over."""

    @abc.abstractmethod
    def _publish(self) -> None:
        """Runs after each change of the watched objects."""

    def _list(self) -> str:
        seen, revision = {}, ""
        for page in self._api.pages(self._path, **self._selectors):
            seen.update({each["metadata"]["name"]: self._essence(each) for each in page["items"]})
            revision = page["metadata"]["resourceVersion"]
        self._by_name = seen
        return revision

    def _watch(self, revision: str) -> str:
        self._publish()
        for event in self._api.watch(f"{self._path}?{urlencode(self._selectors)}", revision, _WATCH_SECONDS):
            if event["type"] == "ERROR":
                return ""
            name, revision = event["object"]["metadata"].get("name"), event["object"]["metadata"]["resourceVersion"]
            if event["type"] == "DELETED":
                self._by_name.pop(name, None)
                self._publish()
            elif event["type"] != "BOOKMARK" and self._by_name.get(name) != self._essence(event["object"]):
                self._by_name[name] = self._essence(event["object"])
                self._publish()
        return revision

    def turn(self) -> None:
        try:
            self._revision = self._revision or self._list()
            self._revision = self._watch(self._revision)
        except kube.RejectedError:
            # An API server that no longer knows the revision rejects the watch.
            self._revision = ""
            raise


class Nodes(Watch[Route]):
    title = "Following the Nodes"

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared, kube.NODES)

    def _essence(self, document: Object) -> Route:
        listed = document.get("status", {}).get("addresses", [])
        addresses = [each["address"] for each in listed if each["type"] == "InternalIP"]
        # A kubelet writes its own status, and this ends up in a command.
        usable = [ips.spelt(address) for address in addresses if values.is_address(address) and "%" not in address]
        return tuple(document["spec"].get("podCIDRs", ())), usable[0] if usable else ""

    def _publish(self) -> None:
        self._shared.nodes = {name: ip for name, (_, ip) in self._by_name.items()}
        self._shared.pod_routes.follow(self._by_name)
