"""Follows the API's objects of one kind, with a list and then a watch."""

from __future__ import annotations

import abc
import logging
import threading
import time
from typing import Generic, TypeVar
from urllib.parse import urlencode

from .._core.errors import KeelError
from .._host.remote import kube
from .._host.remote.kube import Kube, Object

T = TypeVar("T")

_LOG = logging.getLogger(__name__)
_WATCH_SECONDS = 60


class Watch(threading.Thread, abc.ABC, Generic[T]):
    def __init__(self, what: str, path: str, **selectors: str) -> None:
        super().__init__(daemon=True)
        self._what, self._path, self._selectors = what, path, selectors
        # kube-proxy's identity may read Nodes, Services and their endpoints; a kubelet's may read only its own Node.
        self._api = Kube("kube-proxy")
        # By name.
        self._seen: dict[str, T] = {}

    @abc.abstractmethod
    def _essence(self, document: Object) -> T:
        """Returns the part of an object that is kept. A change of any other part is passed over."""

    @abc.abstractmethod
    def _publish(self) -> None:
        """It is called after each change of what has been seen."""

    def _list(self) -> str:
        seen, revision = {}, ""
        for page in self._api.pages(self._path, **self._selectors):
            seen.update({each["metadata"]["name"]: self._essence(each) for each in page["items"]})
            revision = page["metadata"]["resourceVersion"]
        self._seen = seen
        return revision

    def _watch(self, revision: str) -> str:
        """Returns where to go on from; nothing if the list must be read again."""
        self._publish()
        for event in self._api.watch(f"{self._path}?{urlencode(self._selectors)}", revision, _WATCH_SECONDS):
            if event["type"] == "ERROR":
                return ""
            metadata = event["object"]["metadata"]
            revision = metadata["resourceVersion"]
            if event["type"] == "DELETED":
                self._seen.pop(metadata["name"], None)
                self._publish()
            elif event["type"] != "BOOKMARK" and self._seen.get(metadata["name"]) != self._essence(event["object"]):
                self._seen[metadata["name"]] = self._essence(event["object"])
                self._publish()
        return revision

    def run(self) -> None:
        revision, last_error = "", ""
        while True:
            try:
                revision = revision or self._list()
                revision, last_error = self._watch(revision), ""
            except KeelError as error:
                if str(error) != last_error:
                    _LOG.warning("Cannot follow %s: %s", self._what, error)
                last_error = str(error)
                # An API server that no longer knows the revision rejects the watch.
                revision = "" if isinstance(error, kube.RejectedError) else revision
            time.sleep(0.5)
