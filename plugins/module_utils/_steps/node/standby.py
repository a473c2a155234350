"""The standby join client's units: they wait on a prepared host for join.yaml."""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._host.linux import files, systemd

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


def is_installed() -> bool:
    return systemd.is_enabled(_WATCH) and all(
        files.read(Path(layout.UNITS, name)) == text for name, text in _UNITS.items()
    )


def install() -> None:
    files.directory(layout.CONFIG)
    for name, text in _UNITS.items():
        files.write(Path(layout.UNITS, name), text, 0o644)
    systemd.enable(_WATCH)
    systemd.reload_definitions()
    systemd.act("start", [_WATCH])


def stop(*, from_within: bool = False) -> bool:
    """Whether there was a client. It has stopped on return, unless it is the client that calls.

    systemd forgets its units at the next reload, which a host that goes on to start its services has anyway.
    """
    if not any(Path(layout.UNITS, name).exists() for name in _UNITS):
        return False
    systemd.act("stop", [_WATCH] if from_within else [_WATCH, _SERVICE])
    for name in _UNITS:
        systemd.unlink(name)
    return True


def retire(*, from_within: bool = False) -> None:
    if stop(from_within=from_within):
        systemd.reload_definitions()
