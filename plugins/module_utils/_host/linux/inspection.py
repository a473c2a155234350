from __future__ import annotations

from ..._core import layout
from ..._core.components import units
from . import commands

_JOURNAL = ("journalctl", "--no-pager", "--output=short-iso", "--lines=2000")
_COMMANDS = {
    "system": ("uname", "-a"),
    "memory": ("free", "-m"),
    "disks": ("df", "-h", "-x", "overlay", "-x", "tmpfs"),
    "addresses": ("ip", "-details", "address"),
    "routes": ("ip", "route"),
    "routes-ipv6": ("ip", "-6", "route"),
    "neighbours": ("ip", "neighbour"),
    "listeners": ("ss", "--listening", "--tcp", "--udp", "--numeric", "--processes"),
    "nftables": ("nft", "list", "ruleset"),
    # Unlike its other forms, this one hides the private key.
    "wireguard": ("wg", "show"),
    "units": ("systemctl", "list-units", "--all", "--no-pager", "kubekeel-*"),
    "files": ("find", f"{layout.DATA}/", f"{layout.PROGRAMS}/", "-maxdepth", "3", "-ls"),
    "logs/kernel": (*_JOURNAL, "--dmesg"),
    **{
        f"logs/{name}": (*_JOURNAL, "--unit", units.service(name))
        for name in (*units.EVERY, "standby", units.WIREGUARD)
    },
}
_LONGEST = 1 << 20


class Inspection:
    def outputs(self) -> dict[str, str]:
        """A tool that fails or is missing gives its error."""
        done = {name: commands.attempt(*command, timeout=20) for name, command in _COMMANDS.items()}
        return {f"{name}.txt": (each.stdout + each.stderr)[-_LONGEST:] for name, each in done.items()}
