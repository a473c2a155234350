from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..._core import awaited
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.inputs import table
from ..._host.host import Host
from ..._host.remote import health

_CRASHES = 2
# A service with no health check of its own must at least stay up this long.
_SETTLE_SECONDS = 1.0
_ASK_SECONDS = 2.0
# A service that something else has just started is not hung.
_HUNG_SECONDS = 20


class CrashError(KeelError):
    """A service does not stay up."""

    service = ""


class SlowError(KeelError):
    """A service runs, and was not healthy in time."""


def failure(host: Host, name: str, what: str, kind: type[KeelError] = KeelError) -> KeelError:
    unit = units.service(name)
    error = kind(f"{unit} {what}. The end of its log:\n{host.systemd.journal(unit)}")
    if isinstance(error, CrashError):
        error.service = name
    return error


def reworded(error: KeelError, message: str) -> KeelError:
    error.args, error.explanation = (message,), message
    return error


@dataclass(frozen=True)
class Gate:
    seconds: int = table.default("health_timeout")
    # These services need only run.
    lenient: Collection[str] = ()
    # On a new node, the services that need an API server start as soon as any answers.
    is_for_new_node: bool = False

    def wait(self, host: Host, names: Sequence[str]) -> None:
        if not names:
            return
        began = host.clock.monotonic()
        first = now = host.systemd.statuses([units.service(name) for name in names])
        waiting, asked = list(names), 0.0
        with awaited.during(f"waiting up to {self.seconds} s for services to be healthy") as note:
            while waiting:
                note(", ".join(map(units.service, waiting)))
                elapsed = host.clock.monotonic() - began
                if elapsed - asked >= (_ASK_SECONDS if asked else _SETTLE_SECONDS):
                    now, asked = host.systemd.statuses([units.service(name) for name in waiting]), elapsed
                for name in list(waiting):
                    status = now[units.service(name)]
                    crashes = status.restarts - first[units.service(name)].restarts + status.failed
                    if crashes >= _CRASHES or (name == units.BOOT and status.failed):
                        raise failure(host, name, "does not stay up", CrashError)
                    unchecked = name in self.lenient or units.health(name).must_settle
                    if status.active and (asked >= _SETTLE_SECONDS if unchecked else health.is_healthy(host, name)):
                        waiting.remove(name)
                    elif elapsed > self.seconds:
                        seen = health.complaint(host, name) if status.active else "systemd does not call it active"
                        raise failure(host, name, f"was not healthy after {self.seconds} s ({seen})", SlowError)
                if waiting:
                    # Hosts that are installed together are short of CPU, while a restart keeps the others waiting.
                    host.clock.sleep(0.3 if self.is_for_new_node else 0.1)


@awaited.during("checking the services' health")
def unhealthy(host: Host, names: Sequence[str]) -> list[str]:
    deadline = host.clock.monotonic() + _HUNG_SECONDS
    while (
        names := [name for name in names if not health.is_healthy(host, name)]
    ) and host.clock.monotonic() < deadline:
        host.clock.sleep(1)
    return list(names)
