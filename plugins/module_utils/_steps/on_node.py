"""Conditions under which a step runs on a node."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from .._host.host import Host
from .._host.store import node_files, node_lock
from .executor import Action, Step, Then, nothing


def locked(host: Host, step: Step) -> Step:
    """The step is planned and applied under the node lock."""
    with contextlib.ExitStack() as stack:
        yield Action(lambda: stack.enter_context(node_lock.held(host)))
        yield from step


def once_joined(host: Host, step: Callable[[], Step], expected: Callable[[], Step] = nothing) -> Step:
    """For a step that needs a cluster and its libraries, which an earlier task of the run may bring."""
    if node_files.has_joined(host):
        yield from step()
    else:
        yield Then(step, expected)
