"""The standby join client's units wait on a prepared host for join.yaml."""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._host.host import Host
from ..._host.linux import files, unit_links

_SERVICE, _WATCH = "kubekeel-standby.service", "kubekeel-standby.path"
_UNITS = {
    _SERVICE: f"""\
[Unit]
Description=kubekeel standby join client
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart={layout.PYTHON} -I {layout.COMMAND} standby
Restart=on-failure
RestartSec=5
""",
    _WATCH: f"""\
[Unit]
Description=Watch for {layout.JOIN_FILE}

[Path]
PathExists={layout.JOIN_FILE}

[Install]
WantedBy=multi-user.target
""",
}


def is_installed(host: Host) -> bool:
    return unit_links.is_enabled(host, _WATCH) and all(
        host.disk.read(Path(layout.UNITS, name)) == text for name, text in _UNITS.items()
    )


def install(host: Host) -> None:
    files.directory(host.disk, layout.CONFIG)
    for name, text in _UNITS.items():
        files.write(host.disk, Path(layout.UNITS, name), text, 0o644)
    unit_links.enable(host, _WATCH)
    host.systemd.reload_definitions()
    host.systemd.act("start", [_WATCH])


def stop(host: Host, *, from_within: bool = False) -> bool:
    """Returns whether there was a client. It has stopped on return, unless it is the caller.

    systemd forgets its units at the next reload, which a host that goes on to start its services has anyway.
    """
    if not any(host.disk.exists(Path(layout.UNITS, name)) for name in _UNITS):
        return False
    host.systemd.act("stop", [_WATCH] if from_within else [_WATCH, _SERVICE])
    for name in _UNITS:
        unit_links.unlink(host, name)
    return True


def retire(host: Host, *, from_within: bool = False) -> None:
    if stop(host, from_within=from_within):
        host.systemd.reload_definitions()
