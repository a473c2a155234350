"""While `maintain` runs the operator's tasks, those may have stopped our services on purpose."""

from __future__ import annotations

from ..._core.errors import KeelError
from ..._host.host import Host

# The role node keeps this file for the length of the operator's tasks. A reboot removes it too.
PATH = "/run/kubekeel-maintenance"
# The mark lasts as long as a maintenance's cluster lock, so that a killed run holds nothing up for good.
_SECONDS = 3600


def require_none(host: Host) -> None:
    if host.disk.exists(PATH) and host.clock.now() - host.disk.info(PATH).modified < _SECONDS:
        raise KeelError.unchanged(
            "maintain is running its tasks here.",
            f"Wait for it. If it was interrupted, run it again, or delete {PATH} on this host.",
        )
