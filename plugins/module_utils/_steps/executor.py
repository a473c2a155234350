"""Runs a step. This is the only code that knows of check mode.

A step is a generator. It reads what it likes, and writes only through the actions that it yields. An action's error is
raised in the step, at its `yield`.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Union

from .._core import awaited
from .._core.errors import KeelError
from .._core.outcome import Change, Outcome
from .._core.prose import first_few
from .._host.clock import Clock


@dataclass(frozen=True)
class Report:
    """A report's values replace earlier ones of the same name."""

    values: dict[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Action:
    """`apply` makes the changes, and may return a `Report`. Waits and bookkeeping name no change."""

    apply: Callable[[], object]
    changes: Sequence[Change] = ()

    @property
    def title(self) -> str:
        return first_few(self.changes, 1)


def nothing() -> Step:
    yield from ()


@dataclass(frozen=True)
class Then:
    """Defers a step until the earlier changes are made. Check mode plans `expected` instead."""

    step: Callable[[], Step]
    expected: Callable[[], Step] = nothing


# A change without an action is for an expected step.
Item = Union[Action, Then, Report, Change]
Step = Generator[Item, None, Any]


def change(verb: str, target: str, apply: Callable[..., object], *arguments: object) -> Action:
    return Action(lambda: apply(*arguments), (Change(verb, target),))


def together(clock: Clock, *actions: Action) -> Action:
    """The actions run side by side, and each to its end. They must not return a `Report`."""
    changes = [each for action in actions for each in action.changes]
    return Action(lambda: clock.in_parallel(lambda action: action.apply(), actions, len(actions)), changes)


def retrying(
    clock: Clock,
    step: Callable[[], Step],
    passing: type[KeelError] | tuple[type[KeelError], ...],
    seconds: float,
    pause: float = 0.25,
) -> Step:
    deadline = clock.monotonic() + seconds
    with awaited.retries(seconds) as failed:
        while True:
            try:
                return (yield from step())
            except passing as error:
                if clock.monotonic() >= deadline:
                    raise
                failed(error)
            clock.sleep(pause)


class _Execution:
    def __init__(self, check_mode: bool) -> None:
        self._check_mode = check_mode
        self.changes: dict[str, Change] = {}
        self.values: dict[str, Any] = {}
        self.warnings: dict[str, None] = {}

    def _take(self, item: Item) -> None:
        if isinstance(item, Then):
            self.run(item.expected() if self._check_mode else item.step())
        elif isinstance(item, Action):
            with awaited.during(item.title):
                result = None if self._check_mode else item.apply()
            for each in item.changes:
                self._take(each)
            if isinstance(result, Report):
                self._take(result)
        elif isinstance(item, Change):
            self.changes.setdefault(str(item), item)
        else:
            self.values.update(item.values)
            self.warnings.update(dict.fromkeys(item.warnings))

    def run(self, step: Step) -> None:
        item = next(step, None)
        while item is not None:
            try:
                self._take(item)
            except BaseException as error:
                try:
                    item = step.throw(error)
                except StopIteration:
                    return
            else:
                item = next(step, None)


def execute(step: Step, *, check_mode: bool = False) -> Outcome:
    execution = _Execution(check_mode)
    execution.run(step)
    return Outcome(tuple(execution.changes.values()), execution.values, tuple(execution.warnings))
