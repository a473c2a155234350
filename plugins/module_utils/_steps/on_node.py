from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TypeVar

from .._core import awaited
from .._core.errors import KeelError
from .._host.host import Host
from .._host.store import node_files, node_lock
from .executor import Action, Step, Then, nothing

T = TypeVar("T")

_SETTLE_SECONDS = 60


def locked(host: Host, step: Step) -> Step:
    with contextlib.ExitStack() as stack:
        yield Action(lambda: stack.enter_context(node_lock.held(host)))
        yield from step


def once_joined(host: Host, step: Callable[[], Step], expected: Callable[[], Step] = nothing) -> Step:
    """Defers a step that needs a cluster and its libraries, which an earlier task of the run may bring."""
    if node_files.has_joined(host):
        yield from step()
    else:
        yield Then(step, expected)


@awaited.during("checking the node's health")
def settled(host: Host, look: Callable[[], T], is_well: Callable[[T], bool]) -> T:
    """Looks at the node without taking a run's restarts for faults.

    What is not well is looked at again once no run is at work here. During a rotation the API server or another node
    may be restarting too, so it then has a minute to get well.
    """
    found, deadline = look(), host.clock.monotonic() + _SETTLE_SECONDS
    while not is_well(found):
        with contextlib.suppress(node_lock.NodeBusyError), node_lock.held(host, _SETTLE_SECONDS):
            found = look()
        if is_well(found) or not _is_rotating(host) or host.clock.monotonic() > deadline:
            break
        host.clock.sleep(2)
    return found


def _is_rotating(host: Host) -> bool:
    with contextlib.suppress(KeelError):
        return bool(node_files.require(host).trust.rotation.step)
    return False
