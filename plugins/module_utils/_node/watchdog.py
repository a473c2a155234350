"""systemd's watchdog, which starts a service again when it hangs."""

from __future__ import annotations

import os
import socket

_SECONDS = 30


class Watchdog:
    def __init__(self) -> None:
        # The programs that it runs must not speak for it.
        self._path = os.environ.pop("NOTIFY_SOCKET", "")

    def feed(self) -> None:
        """The service sets the time itself: a unit that did would kill an older package, which never calls this."""
        if self._path:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(f"WATCHDOG_USEC={_SECONDS}000000\nWATCHDOG=1".encode(), self._path)
