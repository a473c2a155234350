from __future__ import annotations

import contextlib
import os
import re
import signal
import socket
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ..._core.components import units
from . import commands, pausing
from .disk import Disk

_STOP_SECONDS = 200
# dpkg keeps the old file under another name for a moment, and a process may be shown with that.
_REPLACED = re.compile(r"(?m)^\S+ ..x. \S+ \S+ \S+ +(/(?:usr|lib|lib64|s?bin)/.+?)(?:\.dpkg-\w+)? \(deleted\)$")


@dataclass(frozen=True)
class Status:
    active: bool = False
    restarts: int = 0
    failed: bool = False
    # The fingerprint comes from the main process's environment.
    fingerprint: str = ""
    pid: str = "0"


def _fingerprint(pid: str) -> str:
    return Disk().read(f"/proc/{pid}/environ").partition(f"{units.FINGERPRINT}=")[2].partition("\0")[0]


def _replaced(pid: str) -> list[str]:
    """Returns the distribution's programs and libraries that a process runs, and that are no longer on the disk."""
    return sorted(set(_REPLACED.findall(Disk().read(f"/proc/{pid}/maps"))))


def _main_pids(names: Sequence[str]) -> list[str]:
    """A unit that does not run has 0."""
    return commands.run("systemctl", "show", "--property=MainPID", "--value", "--", *names).split()


def _signal(unit: str, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        if pid := int(_main_pids([unit])[0]):
            os.kill(pid, number)


class Systemd:
    def statuses(self, names: Sequence[str]) -> dict[str, Status]:
        output = commands.run("systemctl", "show", "--property=ActiveState,SubState,MainPID,NRestarts", "--", *names)
        found = {}
        for name, block in zip(names, output.strip().split("\n\n")):
            fields = dict(line.split("=", 1) for line in block.splitlines())
            found[name] = Status(
                active=fields["ActiveState"] in ("active", "reloading"),
                restarts=int(fields.get("NRestarts", 0)),
                failed=fields["ActiveState"] == "failed" or fields["SubState"].startswith("auto-restart"),
                fingerprint=_fingerprint(fields.get("MainPID", "0")),
                pid=fields.get("MainPID", "0"),
            )
        return found

    def outdated(self, names: Sequence[str]) -> dict[str, list[str]]:
        """Maps each unit to the files of its main process that an update has replaced, if there are any."""
        return {name: paths for name, status in self.statuses(names).items() if (paths := _replaced(status.pid))}

    def pause(self, unit: str, seconds: float) -> None:
        """Halts the unit's main process, if it has one, until `resume` or for that long. It returns at once."""
        with contextlib.suppress(ProcessLookupError):
            if pid := int(_main_pids([unit])[0]):
                pausing.pause(pid, seconds)

    def resume(self, unit: str) -> None:
        _signal(unit, signal.SIGCONT)

    def terminate(self, unit: str) -> None:
        """This is for a unit's own ExecStop, after which systemd would send the same signal."""
        _signal(unit, signal.SIGTERM)

    def is_powering_off(self) -> bool:
        """A reboot has another target."""
        jobs = commands.run("systemctl", "list-jobs", "--no-legend", "--plain", "poweroff.target", "halt.target")
        return "start" in jobs.split()

    def reload_definitions(self) -> None:
        commands.run("systemctl", "daemon-reload")

    def act(self, verb: str, names: Iterable[str]) -> None:
        """A unit that fails to start is for the health gate to report, with its log."""
        listed = list(names)
        if listed:
            commands.attempt("systemctl", verb, "--", *listed, timeout=_STOP_SECONDS)

    def watchdog(self, seconds: int) -> Callable[[], None]:
        """Returns what this service must call that often, or systemd starts it again."""
        # The service's child programs must not notify systemd.
        path = os.environ.pop("NOTIFY_SOCKET", "")

        def feed() -> None:
            if path:
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                    sender.sendto(f"WATCHDOG_USEC={seconds}000000\nWATCHDOG=1".encode(), path)

        return feed

    def journal(self, unit: str, lines: int = 15) -> str:
        commands.attempt("journalctl", "--sync")
        done = commands.attempt("journalctl", "--unit", unit, "--lines", "600", "--no-pager", "--output", "cat")
        # A bad flag makes some components print their whole usage, indented, which would bury the cause.
        messages = [
            line
            for line in done.stdout.splitlines()
            if line.strip() and not line[0].isspace() and not line.endswith("flags:")
        ]
        return commands.last_lines("\n".join(messages), lines)
