"""What this process is busy with, on a node or on the controller. A task that takes long shows it at the terminal."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

# One try of a wait that polls is younger than this, and would hide what the wait is for.
_YOUNGEST_SECONDS = 2


@dataclass(eq=False)
class _Work:
    what: str
    detail: str = ""
    began: float = field(default_factory=time.monotonic)

    def note(self, detail: str) -> None:
        self.detail = detail


_UNDER_WAY: list[_Work] = []


@contextlib.contextmanager
def during(what: str) -> Iterator[Callable[[str], None]]:
    """`what` reads like "downloading etcd". The function that this gives notes how far that is, or what holds it up.

    Both only note their text, and so may be called often and from any thread. `what` must never hold a secret.
    """
    work = _Work(what)
    _UNDER_WAY.append(work)
    try:
        yield work.note
    finally:
        _UNDER_WAY.remove(work)


def now(*, details: bool = True) -> list[str]:
    """Returns the work under way, from the outside in. A detail may quote another program."""
    named = [work for work in list(_UNDER_WAY) if work.what]
    lasting = [work for work in named if time.monotonic() - work.began >= _YOUNGEST_SECONDS] or named[:1]
    return [f"{work.what} ({work.detail})" if details and work.detail else work.what for work in lasting]
