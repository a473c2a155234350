"""The sync service takes the tasks of a `site` that has nothing to do, which cost less than starting the package.

It runs the module's own step, with every check anew. At the first change, wait, finding or error it declines, and the
launcher runs the task in a process of its own.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import socket
import threading
from collections.abc import Mapping
from typing import Any

from .._core import layout
from .._core.outcome import Change
from .._core.rules import idle_tasks
from .._host.clock import Clock
from .._host.host import Host
from .._steps import executor
from .._steps.executor import Action, Step, Then
from .jobs.job import LOG

_CLONE_FS, _CLONE_NEWNS = 0x200, 0x20000
_SECONDS = 5


class _NotIdleError(Exception):
    """This is no KeelError, so that no step takes it for a fault that may pass."""


class ImpatientClock(Clock):
    def sleep(self, seconds: float) -> None:
        raise _NotIdleError


def _idle(step: Step) -> Step:
    def deferred(later: Then) -> Then:
        return Then(lambda: _idle(later.step()), lambda: _idle(later.expected()))

    with contextlib.closing(step):
        for item in step:
            if isinstance(item, Change) or (isinstance(item, Action) and item.changes):
                raise _NotIdleError
            yield deferred(item) if isinstance(item, Then) else item


def answer(host: Host, task: Mapping[str, Any], own_package: str) -> dict[str, Any] | None:
    """`task` is what the launcher was sent. None declines it."""
    from . import requests

    name, params, modes = task["name"], task["params"], task["modes"]
    if params["package"] != own_package or not idle_tasks.is_offered(name, params):
        return None
    try:
        # A kept connection that breaks is an error like any other.
        with host.kube.session() if name == "cluster_config" else contextlib.nullcontext(host.kube) as api:
            step = requests.handler(name)(Host(**{**vars(host), "kube": api}), params)
            outcome = executor.execute(_idle(step), check_mode=modes["check_mode"])
    except Exception:
        return None
    # A node is compared with its settings only if its checks have found nothing.
    if name == "node_info" and "up_to_date" not in outcome.values:
        return None
    return requests.answer_of(outcome, params, task["secrets"], diff=modes["diff"]).for_ansible()


def _see_every_file() -> None:
    """The unit hides the home directories, where a link may lead. This thread must see what a module sees."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/1/ns/mnt") as namespace:
        if libc.unshare(_CLONE_FS) or libc.setns(namespace.fileno(), _CLONE_NEWNS):
            raise OSError(ctypes.get_errno(), "it cannot see the host's files")


def take_one(listening: socket.socket, own_package: str) -> None:
    """The greeting tells the launcher that this service neither hangs nor is busy with another task."""
    with listening.accept()[0] as launcher, contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        launcher.settimeout(_SECONDS)
        launcher.sendall(b"\n")
        with launcher.makefile("rb") as lines:
            task = json.loads(lines.readline())
        if found := answer(Host(clock=ImpatientClock()), task, own_package):
            launcher.sendall(f"{json.dumps(found)}\n".encode())


def _serve(own_package: str) -> None:
    try:
        _see_every_file()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(layout.TASK_SOCKET)
        with socket.socket(socket.AF_UNIX) as listening:
            listening.bind(layout.TASK_SOCKET)
            os.chmod(layout.TASK_SOCKET, 0o600)
            listening.listen()
            while True:
                take_one(listening, own_package)
    except OSError as error:
        LOG.warning("Each task will start the node package anew: %s", error)


def start(own_package: str) -> None:
    """Only root may connect."""
    threading.Thread(target=_serve, args=(own_package,), name="Answering idle tasks", daemon=True).start()
