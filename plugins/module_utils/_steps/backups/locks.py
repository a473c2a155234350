"""The sync service and playbooks take turns at each kind of work on snapshots, without holding up the node lock."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core.errors import KeelError
from ..._host.host import Host

TAKING, COPYING, DRILL = (f"/run/kubekeel-{name}.lock" for name in ("snapshot", "copies", "drill"))
_WORK = {TAKING: "taking a snapshot", COPYING: "copying a snapshot to S3", DRILL: "reading a snapshot"}
_MINUTES = 15


class BusyError(KeelError):
    """Another process has held the lock for too long."""


@contextlib.contextmanager
def held(host: Host, lock: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:

        def take() -> None:
            try:
                stack.enter_context(host.disk.lock(lock))
            except BlockingIOError:
                raise BusyError(f"This host has been {_WORK[lock]} for {_MINUTES} minutes. Run again later.") from None

        host.clock.retry(take, BusyError, _MINUTES * 60, pause=1)
        yield
