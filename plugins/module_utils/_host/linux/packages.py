"""Distribution packages."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ..._core import layout
from ..._core.components.proxy import Proxy
from ..._core.errors import KeelError
from . import commands, files

# Their own services would start on installation, and take our sockets.
_WITH_SERVICES = ("containerd", "haproxy", "keepalived")
_CNI_SOURCE = "/usr/lib/cni"
_APT = ("apt-get", "--quiet", "-o", "DPkg::Lock::Timeout=300")
_ENV = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}


def installed(wanted: Sequence[str]) -> tuple[str, ...]:
    rows = commands.attempt("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n", *wanted).stdout
    return tuple(sorted({row.split()[1] for row in rows.splitlines() if row.startswith("installed ")}))


def version(name: str) -> str:
    return commands.attempt("dpkg-query", "--show", "--showformat=${source:Upstream-Version}", name).stdout


def _mask(unit: Path) -> None:
    """The mask takes the place in which an operator's own unit would be."""
    if unit.is_file():
        unit.rename(unit.with_name(f"{unit.name}.before-kubekeel"))
    files.link(unit, "/dev/null")


def install(names: Sequence[str], proxy: Proxy) -> None:
    env = {**_ENV, **proxy.environment()}
    for name in set(names) & set(_WITH_SERVICES):
        _mask(Path(layout.UNITS, f"{name}.service"))
    previous = os.umask(0o022)
    try:
        # Finishes an installation that was interrupted.
        commands.attempt("dpkg", "--configure", "--pending", timeout=900, env=_ENV)
        updated = commands.attempt(*_APT, "update", timeout=600, env=env)
        done = commands.attempt(*_APT, "install", "--yes", "--no-install-recommends", *names, timeout=1800, env=env)
    finally:
        os.umask(previous)
    if done.returncode:
        raise KeelError(
            f"Installing {', '.join(names)} failed. Check the host's package sources, and run again.\n"
            + commands.last_lines(updated.stderr + done.stderr)
        )


def unlinked_cni_plugins() -> list[Path]:
    """A plugin that an add-on has installed stays."""
    return [path for path in sorted(Path(_CNI_SOURCE).glob("*")) if not Path(layout.CNI_PLUGINS, path.name).exists()]
