"""A join server holds each node's question about its rules until they change."""

from __future__ import annotations

import asyncio
import collections
import hmac
import logging
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .._core import formats
from .._core.errors import KeelError, RefusedError
from .._core.model import protocol
from .._core.policy.rules import Question, Rules, Touched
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
# A join server starts before the API server, which is no fault.
_QUIET_SECONDS = 60

Work = Callable[[Callable[[], Rules]], Awaitable[Rules]]


@dataclass
class Told:
    question: Question
    rules: Rules
    written: bytes = b""
    # The node has repeated the question so many times since its membership was read.
    unchecked: int = 0
    # No change has concerned the node since it was told.
    is_untouched: bool = False


@dataclass
class _Waiter:
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    # While its rules are being worked out, any change may concern the node.
    rules: Rules | None = None


def _follow(clock: Clock, mirror: Mirror[Any], wake: Callable[[None], object]) -> None:
    said, quiet_until = "", clock.monotonic() + _QUIET_SECONDS
    while True:
        try:
            mirror.turn()
            said = ""
        except Exception as error:
            is_unexpected = not isinstance(error, KeelError)
            if str(error) != said and (is_unexpected or clock.monotonic() >= quiet_until):
                _LOG.warning("Following pods and policies failed: %s", error, exc_info=is_unexpected)
                said = str(error)
            # The nodes that wait here had better ask another server.
            wake(None)
            clock.sleep(0.5)
        clock.sleep(0.05)


class WaitingNodes:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        # Each node has at most one question that waits, which its next one ends.
        self._waiting: dict[str, _Waiter] = {}
        self._open: collections.Counter[str] = collections.Counter()
        self._told: dict[str, Told] = {}

    def _wake(self, touched: Touched | None) -> None:
        def is_concerned(name: str, rules: Rules | None) -> bool:
            return touched is None or rules is None or touched.has(name, rules)

        for name, told in self._told.items():
            told.is_untouched = told.is_untouched and not is_concerned(name, told.rules)
        for name, waiter in self._waiting.items():
            if is_concerned(name, waiter.rules):
                waiter.changed.set()

    def start(self, clock: Clock) -> None:
        loop = asyncio.get_running_loop()
        self._feed.on_change = lambda touched: loop.call_soon_threadsafe(self._wake, touched)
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
        """An idle node repeats its question, and the answer holds until a change concerns that node."""
        told = self._earlier(question)
        if told is not None and told.is_untouched and all(each.is_current for each in self._feed.mirrors):
            return told
        return Told(question, await work(lambda: self._feed.rules(question)))

    def _remember(self, told: Told) -> None:
        name = told.question.node

        def forget() -> None:
            if self._told.get(name) is told:
                del self._told[name]

        self._told[name] = told
        asyncio.get_running_loop().call_later(_REMEMBER_SECONDS, forget)

    async def _held(self, question: Question, waiter: _Waiter, work: Work) -> Told:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _HOLD_SECONDS
        while True:
            waiter.changed.clear()
            waiter.rules = None
            told = await self._worked_out(question, work)
            waiter.rules = told.rules
            is_ended = self._waiting.get(question.node) is not waiter or loop.time() >= deadline
            if told.rules.digest != question.digest or is_ended:
                return told
            try:
                await asyncio.wait_for(waiter.changed.wait(), deadline - loop.time())
            except asyncio.TimeoutError:
                return told
            await asyncio.sleep(_GATHER_SECONDS)

    async def answer(self, question: Question, work: Work, *, is_checked: bool) -> Told:
        """The caller has made sure that the node is a member, unless it `may_go_unchecked`."""
        name, waiter, earlier = question.node, _Waiter(), self._earlier(question)
        if self._open[name] >= _MOST_OPEN:
            raise RefusedError(protocol.THROTTLED, f"This node has {_MOST_OPEN} questions open.")
        self._open[name] += 1
        self._waiting.get(name, waiter).changed.set()
        self._waiting[name] = waiter
        try:
            told = await self._held(question, waiter, work)
            # A question that a later one has ended hears of no more changes.
            is_untouched = self._waiting.get(name) is waiter and not waiter.changed.is_set()
        finally:
            self._open[name] -= 1
            if not self._open[name]:
                del self._open[name]
            if self._waiting.get(name) is waiter:
                del self._waiting[name]
        told = replace(told, written=told.written or formats.dumps(told.rules).encode())
        if told.rules.digest == question.digest:
            unchecked = 0 if is_checked or earlier is None else earlier.unchecked + 1
            self._remember(replace(told, unchecked=unchecked, is_untouched=is_untouched))
        return told
