"""Keeps a copy of one kind of object up to date, by a list and then a watch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Generic, Optional, TypeVar
from urllib.parse import urlencode

from .kube import Kube, Object, RejectedError

T = TypeVar("T")
Changes = Mapping[str, Optional[T]]

_WATCH_SECONDS = 60


def key_of(document: Object) -> str:
    metadata = document["metadata"]
    return "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))


class Mirror(Generic[T]):
    """`essence` gives the part of an object that is kept, or None to pass it over. A change of any other part is lost.

    `publish` gets what has changed, with None for what is gone. It also runs before each watch, with or without news.
    If it raises, it gets the same changes again.
    """

    def __init__(
        self,
        api: Kube,
        path: str,
        essence: Callable[[Object], T | None],
        publish: Callable[[Changes[T]], None],
        **selectors: str,
    ) -> None:
        self._api, self._path, self._essence, self._publish, self._selectors = api, path, essence, publish, selectors
        self.by_key: dict[str, T] = {}
        # The last turn has not failed, so the copy is as fresh as a watch can keep it.
        self.is_current = False
        # The watch goes on from here. While it is empty, the list must be read first.
        self._revision = ""
        self._unpublished: dict[str, T | None] = {}

    def _hand_over(self, changes: Changes[T]) -> None:
        self._unpublished.update(changes)
        self._publish(self._unpublished)
        self._unpublished = {}

    def _list(self) -> Changes[T]:
        seen, revision = {}, ""
        for page in self._api.pages(self._path, **self._selectors):
            kept = ((key_of(each), self._essence(each)) for each in page["items"])
            seen.update({key: each for key, each in kept if each is not None})
            revision = page["metadata"]["resourceVersion"]
        changes = {key: seen.get(key) for key in {*seen, *self.by_key} if seen.get(key) != self.by_key.get(key)}
        self.by_key, self._revision = seen, revision
        return changes

    def _take(self, event: Object) -> None:
        key, kept = key_of(event["object"]), None if event["type"] == "DELETED" else self._essence(event["object"])
        if kept != self.by_key.get(key):
            self.by_key.pop(key, None)
            self.by_key.update({} if kept is None else {key: kept})
            self._hand_over({key: kept})

    def _watch(self, seconds: int) -> None:
        if self._revision and not self.is_current:
            # A watch gives no sign when it has begun, so this shows that the API answers again.
            self._api.get(f"{self._path}?limit=1", seconds=5)
        self._hand_over({} if self._revision else self._list())
        self.is_current = True
        for event in self._api.watch(f"{self._path}?{urlencode(self._selectors)}", self._revision, seconds):
            if event["type"] == "ERROR":
                self._revision, self.is_current = "", False
                return
            if event["type"] != "BOOKMARK":
                self._take(event)
            self._revision = event["object"]["metadata"]["resourceVersion"]

    def turn(self, seconds: int = _WATCH_SECONDS) -> None:
        """Returns when the watch ends, which is after `seconds` at the latest."""
        try:
            self._watch(seconds)
        except BaseException as error:
            # An API server that no longer knows the revision rejects the watch.
            self._revision, self.is_current = "" if isinstance(error, RejectedError) else self._revision, False
            raise
