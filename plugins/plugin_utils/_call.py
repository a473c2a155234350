"""A role's task names a call in the option `from_run`. The call gives the module's options, and keeps its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Optional

from ..module_utils._core import formats
from ._run import Run

# An option that is None is left out. With None in place of the options, the task is skipped.
Options = Optional[dict[str, Any]]
Build = Callable[[Run], Options]


def this_host(run: Run) -> str:
    return run.name


def the_cluster(_run: Run) -> str:
    return ""


@dataclass(frozen=True)
class Call:
    # Without this there is no module: `check` is the whole task, which must then not show as skipped.
    options: Build | None
    # These dataclasses name the return values that the run's state keeps. Each of their fields has a default.
    # A result replaces the earlier one, unless it has a method `after` that adds it to that.
    keeps: tuple[type, ...]
    about: Callable[[Run], str]
    # This may refuse to go on, once the result is kept.
    check: Callable[[Run], None]

    def make(self, run: Run, module: Callable[[dict[str, Any]], dict[str, Any]]) -> dict[str, Any]:
        if self.options is None:
            self.check(run)
            return {"changed": False}
        options = self.options(run)
        given = {name: formats.plain(value) for name, value in (options or {}).items() if value is not None}
        result = {"skipped": True} if options is None else module(given)
        for kind in self.keeps:
            kept: Any = formats.build(kind, result, "A module's result")
            if hasattr(kind, "after"):
                kept = kept.after(run.result(kind, self.about(run)))
            run.state.put(kept, self.about(run))
        self.check(run)
        return result


CALLS: dict[str, Call] = {}


def _register(name: str, new: Call) -> None:
    if CALLS.setdefault(name, new) != new:
        raise ValueError(f"There are two calls with the name {name}.")


def call(
    *keeps: type, about: Callable[[Run], str] = this_host, check: Callable[[Run], None] = lambda _run: None
) -> Callable[[Build], Build]:
    def register(options: Build) -> Build:
        _register(options.__name__, Call(options, keeps, about, check))
        return options

    return register


def on_controller(work: Callable[[Run], None]) -> Callable[[Run], None]:
    """Registers a call that needs no host."""
    _register(work.__name__, Call(None, (), the_cluster, work))
    return work
