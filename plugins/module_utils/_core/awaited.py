"""What this process is busy with, on a node or on the controller. A task that takes long shows it at the terminal."""

from __future__ import annotations

import contextlib
import functools
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from . import redaction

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


@contextlib.contextmanager
def retries(seconds: float) -> Iterator[Callable[[Exception], None]]:
    """Gives the function to call with each failure. Until the first there is no wait to tell of."""
    with contextlib.ExitStack() as stack:
        begin = functools.cache(lambda: stack.enter_context(during(f"waiting up to {seconds:.0f} s")))
        yield lambda error: begin()(str(error))


def now(hide: Callable[[str], str] = str, *, details: bool = True) -> str:
    """Returns the innermost work under way, with what it is part of. A detail may quote another program."""

    def clean(text: str) -> str:
        return redaction.redacted(hide(text), ())

    def told(work: _Work) -> str:
        # An error goes on to say what to do, which holds only once the wait is given up. Secrets go before the cut.
        detail = re.split(r"\.(?:\s|$)|\n", clean(work.detail))[0] if details else ""
        return clean(work.what) + (f" ({detail})" if detail else "")

    named = [work for work in list(_UNDER_WAY) if work.what]
    lasting = [work for work in named if time.monotonic() - work.began >= _YOUNGEST_SECONDS] or named[:1]
    return ": ".join(dict.fromkeys(map(told, lasting[-3:])))
