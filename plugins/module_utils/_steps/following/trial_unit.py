"""The unit that runs a new package's trial exists only until the trial has ended."""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._host.host import Host
from ..._host.linux import files, unit_links

NAME = "kubekeel-follow.service"


def install(host: Host, package: str) -> None:
    text = f"""\
[Unit]
Description=kubekeel trial of the cluster's package
RequiresMountsFor={layout.CONFIG} {layout.DATA} {layout.PROGRAMS}
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={layout.PYTHON} -I {package} try-package
Restart=on-failure
RestartSec=5
"""
    files.write(host.disk, Path(layout.UNITS, NAME), text, 0o644)
    unit_links.enable(host, NAME)
    host.systemd.reload_definitions()


def is_active(host: Host) -> bool:
    return host.systemd.statuses([NAME])[NAME].active


def remove(host: Host) -> None:
    host.systemd.act("stop", [NAME])
    unit_links.unlink(host, NAME)
