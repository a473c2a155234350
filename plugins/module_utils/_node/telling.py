"""A module tells the controller what it is busy with, over the connection that already runs it."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable

from .._core import awaited
from .._host.clock import Clock

# Ansible passes over such a line also where a terminal mixes it into the module's result.
MARK = "kubekeel-progress: "
STDERR = "-"
_SECONDS = 2


def to(target: str, hide: Callable[[str], str], *, details: bool) -> contextlib.AbstractContextManager[None]:
    """`target` is STDERR, a file that the controller has made on this same machine, or nothing."""

    def tell() -> None:
        with contextlib.suppress(OSError):
            descriptor = os.dup(2) if target == STDERR else os.open(target, os.O_WRONLY | os.O_APPEND)
            with open(descriptor, "w") as stream:
                stream.write(f"{MARK}{json.dumps(awaited.now(hide, details=details))}\n")

    return Clock().repeating(_SECONDS, tell) if target else contextlib.nullcontext()
