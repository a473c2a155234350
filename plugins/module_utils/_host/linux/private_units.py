"""A snapshot is opened by transient units with no network, which give way to everything else on the host."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import commands
from .systemd import Systemd

_PRIVATE = (
    *("PrivateNetwork=yes", "OOMScoreAdjust=1000"),
    *("Nice=10", "CPUWeight=10", "IOSchedulingClass=best-effort", "IOSchedulingPriority=7"),
)


def name(folder: Path, part: str = "") -> str:
    """A unit is named after its folder, so that a later run can stop it, and a restore does not stop a drill."""
    return f"kubekeel-{folder.name}{f'-{part}' if part else ''}.service"


@contextlib.contextmanager
def running(unit: str, folder: Path, command: Sequence[str], *properties: str) -> Iterator[None]:
    Systemd().act("stop", [unit])
    options = (f"--property={each}" for each in (*_PRIVATE, *properties))
    commands.run("systemd-run", "--collect", f"--unit={unit}", f"--working-directory={folder}", *options, *command)
    try:
        yield
    finally:
        Systemd().act("stop", [unit])
