"""systemd reads units before it mounts disks, and ours lie in a directory that may be on one."""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._core.components import units
from ..host import Host
from . import files, mounts, unit_links

_UNIT = "kubekeel-load.service"


def ensure(host: Host) -> None:
    """A unit on the root disk has systemd look again. The caller reloads systemd."""
    if mounts.holding(host.disk, layout.CONFIG) == mounts.holding(host.disk, layout.UNITS):
        return
    text = f"""\
[Unit]
Description=Load the kubekeel units once their disk is mounted
RequiresMountsFor={units.quote_path(str(host.disk.resolve(layout.CONFIG)))}

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=systemctl daemon-reload
ExecStart=systemctl start --no-block multi-user.target
"""
    if host.disk.read(Path(layout.UNITS, _UNIT)) != text:
        files.write(host.disk, Path(layout.UNITS, _UNIT), text, 0o644)
    unit_links.enable(host, _UNIT)


def remove(host: Host) -> None:
    host.systemd.act("stop", [_UNIT])
    unit_links.unlink(host, _UNIT)
