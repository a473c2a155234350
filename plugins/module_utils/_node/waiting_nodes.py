"""A join server holds each node's question about its rules until they change."""

from __future__ import annotations

import asyncio
import collections
import contextlib
import functools
import logging
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from .._core.errors import KeelError, RefusedError
from .._core.model import protocol
from .._core.policy.rules import Question, Rules
from .._host.clock import Clock
from .._host.remote.kube_watch import Mirror
from .._steps.network.feed import Feed

_LOG = logging.getLogger(__name__)
# A node gives up on a server after 20 s.
_HOLD_SECONDS = 12
# Changes come in bursts, and each answer is a transaction on a node.
_GATHER_SECONDS = 0.05
# A question about a new pod keeps a worker busy, so no node may have them all.
_MOST_OPEN = 4


def _follow(clock: Clock, mirror: Mirror[Any], wake: Callable[[], object]) -> None:
    said = ""
    while True:
        try:
            mirror.turn()
            said = ""
        except Exception as error:
            if str(error) != said:
                _LOG.warning("Following pods and policies failed: %s", error, exc_info=not isinstance(error, KeelError))
            said = str(error)
            # The nodes that wait here had better ask another server.
            wake()
            clock.sleep(0.5)
        clock.sleep(0.05)


class WaitingNodes:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        # Each node has at most one question that waits, which its next one ends.
        self._waiting: dict[str, asyncio.Event] = {}
        self._open: collections.Counter[str] = collections.Counter()

    def _wake(self) -> None:
        for each in self._waiting.values():
            each.set()

    def start(self, clock: Clock) -> None:
        loop = asyncio.get_running_loop()
        self._feed.on_change = functools.partial(loop.call_soon_threadsafe, self._wake)
        for mirror in self._feed.mirrors:
            threading.Thread(target=_follow, args=(clock, mirror, self._feed.on_change), daemon=True).start()

    async def answer(self, question: Question, work: Callable[[Callable[[], Rules]], Awaitable[Rules]]) -> Rules:
        """The caller has made sure that the node is a member."""
        name, changed, loop = question.node, asyncio.Event(), asyncio.get_running_loop()
        if self._open[name] >= _MOST_OPEN:
            raise RefusedError(protocol.THROTTLED, f"This node has {_MOST_OPEN} questions open.")
        self._open[name] += 1
        self._waiting.get(name, changed).set()
        self._waiting[name], deadline = changed, loop.time() + _HOLD_SECONDS
        try:
            while True:
                changed.clear()
                rules = await work(lambda: self._feed.rules(question))
                if rules.digest != question.digest or self._waiting.get(name) is not changed or loop.time() >= deadline:
                    return rules
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(changed.wait(), deadline - loop.time())
                await asyncio.sleep(_GATHER_SECONDS)
        finally:
            self._open -= collections.Counter([name])
            if self._waiting.get(name) is changed:
                del self._waiting[name]
