"""The cluster lock: a lease in etcd that covers one disruptive step."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from ..._core.errors import KeelError, UnreachableError
from ..linux import commands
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
    def __init__(self, etcd: Etcd, holder: str, lease: int) -> None:
        self._etcd, self._holder, self._lease = etcd, holder, lease

    def _entry(self) -> Entry:
        entry = commands.retry(lambda: self._etcd.read(LOCK), UnreachableError, 20).get(LOCK)
        if entry is None or entry.lease != self._lease:
            raise LostLockError(
                f"This run has lost the cluster lock ({self._holder}): its lease ran out, and another run may be at "
                "work. It went no further. Run status, and then this again."
            )
        return entry

    def check(self) -> None:
        """Call it just before anything that the lock guards."""
        self._entry()

    def leave_for(self, seconds: int) -> None:
        """The lock outlives this process, until `release` or for that long."""
        revision, self._lease = self._entry().revision, self._etcd.grant(seconds)
        self._etcd.write({LOCK: self._holder}, unchanged={LOCK: revision}, lease=self._lease)
        self.check()


def _take(etcd: Etcd, holder: str, wait_seconds: float) -> int:
    """Returns the lease. Unless it is kept alive, the lock ends with it."""

    def attempt() -> int:
        held = etcd.read(LOCK).get(LOCK)
        if held is None:
            lease = etcd.grant(_LEASE_SECONDS)
            etcd.write({LOCK: holder}, unchanged={LOCK: 0}, lease=lease)
            # Read back: a write whose answer was lost may still have won.
            held = etcd.read(LOCK).get(LOCK)
            if held is not None and held.lease == lease:
                return lease
        raise LockedError.unchanged(
            f"Another run holds the cluster lock ({held.value if held else 'unknown'}).",
            "Run again when it has finished.",
        )

    return commands.retry(lambda: commands.retry(attempt, UnreachableError, 20), LockedError, wait_seconds)


def release(etcd: Etcd, holder: str) -> bool:
    """Whether `holder` still had it."""
    entry = etcd.read(LOCK).get(LOCK)
    if entry is None or entry.value != holder:
        return False
    etcd.revoke(entry.lease)
    return True


@contextlib.contextmanager
def held(etcd: Etcd, holder: str, wait_seconds: float = _WAIT_SECONDS) -> Iterator[Lock]:
    """A restart that has begun is finished even if the lease runs out meanwhile. The run then stops."""
    lease = _take(etcd, holder, wait_seconds)
    lock, done, expired = Lock(etcd, holder, lease), threading.Event(), threading.Event()

    def keep_alive() -> None:
        while not done.wait(_RENEW_SECONDS):
            if not etcd.keep_alive(lease):
                expired.set()

    keeper = threading.Thread(target=keep_alive, daemon=True)
    keeper.start()
    try:
        yield lock
        if expired.is_set():
            lock.check()
    finally:
        done.set()
        keeper.join()
        with contextlib.suppress(UnreachableError):
            etcd.revoke(lease)
