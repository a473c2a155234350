"""Every writer on a node holds this lock. A killed run leaves none behind."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core import layout
from ..._core.errors import KeelError
from ..host import Host


class NodeBusyError(KeelError):
    """Another process holds the node lock."""


@contextlib.contextmanager
def held(host: Host, seconds: float = 600) -> Iterator[None]:
    with contextlib.ExitStack() as stack:

        def take() -> None:
            try:
                stack.enter_context(host.disk.lock(layout.NODE_LOCK))
            except BlockingIOError:
                process = host.disk.read(layout.NODE_LOCK).strip()
                raise NodeBusyError(
                    f"Process {process} is changing this node. Run again when it has finished."
                ) from None

        host.clock.retry(take, NodeBusyError, seconds, pause=0.05)
        yield
