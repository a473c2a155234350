from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core.errors import KeelError, UnreachableError
from ..clock import Clock
from .client import Entry, Etcd
from .datastore import LOCK

_LEASE_SECONDS = 15
_RENEW_SECONDS = 2
_WAIT_SECONDS = 420


class LockedError(KeelError):
    """Another step holds the lock."""


class LostLockError(KeelError):
    """The lease has run out, so another step may hold the lock."""


class Lock:
    """A taken lock is kept alive until the end of its `with` block.

    A restart that has begun is finished even if the lease runs out meanwhile. The run then stops.
    """

    def __init__(self, clock: Clock, etcd: Etcd, holder: str) -> None:
        self._clock, self._etcd, self._holder = clock, etcd, holder
        self._lease, self._expired, self._at_exit = 0, False, contextlib.ExitStack()

    def __enter__(self) -> Lock:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._at_exit:
            if self._expired and error_type is None:
                self.check()

    def _try(self) -> int:
        entry = self._etcd.read(LOCK).get(LOCK)
        if entry is None:
            lease = self._etcd.grant(_LEASE_SECONDS)
            self._etcd.write({LOCK: self._holder}, unchanged={LOCK: 0}, lease=lease)
            # A write whose answer was lost may still have won.
            entry = self._etcd.read(LOCK).get(LOCK)
            if entry is not None and entry.lease == lease:
                return lease
        raise LockedError.unchanged(
            f"Another run holds the cluster lock ({entry.value if entry else 'unknown'}).",
            "Run again when it has finished.",
        )

    def take(self, wait_seconds: float = _WAIT_SECONDS) -> None:
        retry = self._clock.retry
        self._lease = lease = retry(lambda: retry(self._try, UnreachableError, 20), LockedError, wait_seconds)

        def keep_alive() -> None:
            if not self._etcd.keep_alive(lease):
                self._expired = True

        def revoke() -> None:
            with contextlib.suppress(UnreachableError):
                self._etcd.revoke(lease)

        self._at_exit.callback(revoke)
        self._at_exit.enter_context(self._clock.repeating(_RENEW_SECONDS, keep_alive))

    def _entry(self) -> Entry:
        entry = self._clock.retry(lambda: self._etcd.read(LOCK), UnreachableError, 20).get(LOCK)
        if entry is None or entry.lease != self._lease:
            raise LostLockError(
                f"This run has lost the cluster lock ({self._holder}): its lease ran out, and another run may be at "
                "work. It went no further. Run status, and then this again."
            )
        return entry

    def check(self) -> None:
        """Call this just before anything that the lock guards."""
        self._entry()

    def leave_for(self, seconds: int) -> None:
        """The lock outlives this process, until `release` or for that long."""
        revision, self._lease = self._entry().revision, self._etcd.grant(seconds)
        self._etcd.write({LOCK: self._holder}, unchanged={LOCK: revision}, lease=self._lease)
        self.check()


def release(etcd: Etcd, holder: str) -> bool:
    """Returns whether `holder` still had the lock."""
    entry = etcd.read(LOCK).get(LOCK)
    if entry is None or entry.value != holder:
        return False
    etcd.revoke(entry.lease)
    return True


@contextlib.contextmanager
def held(clock: Clock, etcd: Etcd, holder: str, wait_seconds: float = _WAIT_SECONDS) -> Iterator[Lock]:
    with Lock(clock, etcd, holder) as lock:
        lock.take(wait_seconds)
        yield lock
