from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from .._core import awaited
from .._core.errors import KeelError

T = TypeVar("T")
R = TypeVar("R")


class Clock:
    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def in_parallel(self, function: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, items))

    @contextlib.contextmanager
    def repeating(self, seconds: float, action: Callable[[], None]) -> Iterator[None]:
        done = threading.Event()

        def repeat() -> None:
            while not done.wait(seconds):
                action()

        thread = threading.Thread(target=repeat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def stamp(self) -> str:
        return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self.now()))

    def retry(
        self,
        action: Callable[[], T],
        passing: type[KeelError] | tuple[type[KeelError], ...],
        seconds: float,
        pause: float = 0.25,
    ) -> T:
        """Repeat `action` while it raises `passing`, and raise its last error at the deadline."""
        deadline = self.monotonic() + seconds
        with awaited.retries(seconds) as failed:
            while True:
                try:
                    return action()
                except passing as error:
                    if self.monotonic() >= deadline:
                        raise
                    failed(error)
                self.sleep(pause)
