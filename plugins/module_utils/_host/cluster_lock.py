"""The cluster lock: a lease in etcd that covers one disruptive step."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from .._core.errors import KeelError, UnreachableError
from . import commands
from .datastore import LOCK
from .etcd import Etcd

_LEASE_SECONDS = 15
_WAIT_SECONDS = 420


class LockedError(KeelError):
    """Another step holds the lock."""


def take(etcd: Etcd, holder: str, lease_seconds: int, wait_seconds: float = _WAIT_SECONDS) -> int:
    """Returns the lease. Unless it is kept alive, the lock ends with it."""

    def attempt() -> int:
        held = etcd.read(LOCK).get(LOCK)
        if held is None:
            lease = etcd.grant(lease_seconds)
            etcd.write({LOCK: holder}, unchanged={LOCK: 0}, lease=lease)
            # Read back: a write whose answer was lost may still have won.
            held = etcd.read(LOCK).get(LOCK)
            if held is not None and held.lease == lease:
                return lease
        raise LockedError(
            f"Another run holds the cluster lock ({held.value if held else 'unknown'}). "
            "Nothing was changed. Run again when it has finished."
        )

    return commands.retry(lambda: commands.retry(attempt, UnreachableError, 20), LockedError, wait_seconds)


def release(etcd: Etcd, holder: str) -> None:
    held = etcd.read(LOCK).get(LOCK)
    if held is not None and held.value == holder:
        etcd.revoke(held.lease)


@contextlib.contextmanager
def held(etcd: Etcd, holder: str, wait_seconds: float = _WAIT_SECONDS) -> Iterator[None]:
    lease = take(etcd, holder, _LEASE_SECONDS, wait_seconds)
    done = threading.Event()

    def keep_alive() -> None:
        while not done.wait(2):
            # It may reach no member, but while etcd has no leader, leases do not run out.
            etcd.keep_alive(lease)

    keeper = threading.Thread(target=keep_alive, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()
        with contextlib.suppress(UnreachableError):
            etcd.revoke(lease)
