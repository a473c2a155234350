"""A join server holds each node's question about its rules until they change."""

from __future__ import annotations

import asyncio
import collections
import functools
import hmac
import logging
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from .._core import formats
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
# A removed node hears of it within a minute.
_MOST_UNCHECKED = 4
_REMEMBER_SECONDS = 5

Work = Callable[[Callable[[], Rules]], Awaitable[Rules]]


@dataclass(frozen=True)
class Told:
    question: Question
    # The cluster had changed so many times when the rules were worked out.
    changes: int
    rules: Rules
    written: bytes = b""
    # The node has repeated the question so many times since its membership was read.
    unchecked: int = 0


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
        self._told: dict[str, Told] = {}
        self._changes = 0

    def _wake(self) -> None:
        self._changes += 1
        for each in self._waiting.values():
            each.set()

    def start(self, clock: Clock) -> None:
        loop = asyncio.get_running_loop()
        self._feed.on_change = functools.partial(loop.call_soon_threadsafe, self._wake)
        for mirror in self._feed.mirrors:
            threading.Thread(target=_follow, args=(clock, mirror, self._feed.on_change), daemon=True).start()

    def _earlier(self, question: Question) -> Told | None:
        told = self._told.get(question.node)
        if told is None or not hmac.compare_digest(told.question.password.encode(), question.password.encode()):
            return None
        return told if told.question == question and told.rules.digest == question.digest else None

    def may_go_unchecked(self, question: Question) -> bool:
        """A member that has just been told of no change may ask the same a few times. It must be told nothing new."""
        told = self._earlier(question)
        return told is not None and told.unchecked < _MOST_UNCHECKED

    async def _worked_out(self, question: Question, work: Work) -> Told:
        """An idle node repeats its question, and the answer holds until the cluster changes."""
        told, changes = self._earlier(question), self._changes
        if told is not None and told.changes == changes and all(each.is_current for each in self._feed.mirrors):
            return told
        return Told(question, changes, await work(lambda: self._feed.rules(question)))

    def _remember(self, told: Told) -> None:
        def forget() -> None:
            if self._told.get(told.question.node) is told:
                del self._told[told.question.node]

        self._told[told.question.node] = told
        asyncio.get_running_loop().call_later(_REMEMBER_SECONDS, forget)

    async def _held(self, question: Question, changed: asyncio.Event, work: Work) -> Told:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _HOLD_SECONDS
        while True:
            changed.clear()
            told = await self._worked_out(question, work)
            is_ended = self._waiting.get(question.node) is not changed or loop.time() >= deadline
            if told.rules.digest != question.digest or is_ended:
                return told
            try:
                await asyncio.wait_for(changed.wait(), deadline - loop.time())
            except asyncio.TimeoutError:
                return told
            await asyncio.sleep(_GATHER_SECONDS)

    async def answer(self, question: Question, work: Work, *, is_checked: bool) -> Told:
        """The caller has made sure that the node is a member, unless it `may_go_unchecked`."""
        name, changed, earlier = question.node, asyncio.Event(), self._earlier(question)
        if self._open[name] >= _MOST_OPEN:
            raise RefusedError(protocol.THROTTLED, f"This node has {_MOST_OPEN} questions open.")
        self._open[name] += 1
        self._waiting.get(name, changed).set()
        self._waiting[name] = changed
        try:
            told = await self._held(question, changed, work)
        finally:
            self._open[name] -= 1
            if not self._open[name]:
                del self._open[name]
            if self._waiting.get(name) is changed:
                del self._waiting[name]
        told = replace(told, written=told.written or formats.dumps(told.rules).encode())
        if told.rules.digest == question.digest:
            self._remember(replace(told, unchecked=0 if is_checked or earlier is None else earlier.unchecked + 1))
        return told
