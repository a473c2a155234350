"""systemd reads units before it mounts disks, and ours lie in a directory that may be on one."""

from __future__ import annotations

import os
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from . import files, mounts, systemd

_UNIT = "kubekeel-load.service"


def ensure() -> None:
    """A unit on the root disk has systemd look again. The caller reloads systemd."""
    if mounts.holding(layout.CONFIG) == mounts.holding(layout.UNITS):
        return
    text = f"""\
[Unit]
Description=Load the kubekeel units once their disk is mounted
RequiresMountsFor={units.quote_path(os.path.realpath(layout.CONFIG))}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=systemctl daemon-reload
ExecStart=systemctl start --no-block multi-user.target
"""
    if files.read(Path(layout.UNITS, _UNIT)) != text:
        files.write(Path(layout.UNITS, _UNIT), text, 0o644)
    systemd.enable(_UNIT)


def remove() -> None:
    systemd.act("stop", [_UNIT])
    systemd.unlink(_UNIT)
