"""systemd units."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from . import commands, files

_STOP_SECONDS = 200


@dataclass(frozen=True)
class Status:
    active: bool = False
    pid: int = 0
    restarts: int = 0
    failed: bool = False


def _wants(unit: str) -> Path:
    return Path(layout.UNITS, "multi-user.target.wants", unit)


def is_enabled(unit: str) -> bool:
    return _wants(unit).exists()


def enable(unit: str) -> None:
    files.link(_wants(unit), f"{layout.UNITS}/{unit}")


def disable(unit: str) -> None:
    files.remove(_wants(unit))


def link_from_set(unit: str) -> None:
    """The unit's file is part of the node's set, and so switches with it."""
    files.link(Path(layout.UNITS, unit), layout.current(f"units/{unit}"))
    enable(unit)


def add(unit: str) -> None:
    """So that it can be started. systemd finds a new unit by itself; a reload, which is slow, is for one it knows."""
    known = Path(layout.UNITS, unit).is_symlink()
    link_from_set(unit)
    if known:
        reload_definitions()


def unlink(unit: str) -> None:
    disable(unit)
    files.remove(Path(layout.UNITS, unit))


def statuses(names: Sequence[str]) -> dict[str, Status]:
    output = commands.run("systemctl", "show", "--property=ActiveState,SubState,MainPID,NRestarts", "--", *names)
    found = {}
    for name, block in zip(names, output.strip().split("\n\n")):
        fields = dict(line.split("=", 1) for line in block.splitlines())
        found[name] = Status(
            active=fields["ActiveState"] in ("active", "reloading"),
            pid=int(fields.get("MainPID", 0)),
            restarts=int(fields.get("NRestarts", 0)),
            failed=fields["ActiveState"] == "failed" or fields["SubState"].startswith("auto-restart"),
        )
    return found


def fingerprint(pid: int) -> str:
    return files.read(f"/proc/{pid}/environ").partition(f"{units.FINGERPRINT}=")[2].partition("\0")[0]


def reload_definitions() -> None:
    commands.run("systemctl", "daemon-reload")


def act(verb: str, names: Iterable[str]) -> None:
    """A unit that fails to start is for the health gate to report, with its log."""
    listed = list(names)
    if listed:
        commands.attempt("systemctl", verb, "--", *listed, timeout=_STOP_SECONDS)


def journal(unit: str, lines: int = 15) -> str:
    commands.attempt("journalctl", "--sync")
    done = commands.attempt("journalctl", "--unit", unit, "--lines", "600", "--no-pager", "--output", "cat")
    # A bad flag makes some components print their whole usage, indented, which would bury the cause.
    told = [
        line
        for line in done.stdout.splitlines()
        if line.strip() and not line[0].isspace() and not line.endswith("flags:")
    ]
    return commands.last_lines("\n".join(told), lines)
