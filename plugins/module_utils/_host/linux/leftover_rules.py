"""kubelet, kube-proxy and the CNI plugins never remove their own firewall rules."""

from __future__ import annotations

import re

from ..._core.network.tables import IN_NFT
from . import commands, nft

_CHAIN = re.compile(r"KUBE-\S+|CNI-(HOSTPORT|DN|SN)-\S+")
_TABLES = [(family, "cni_hostport") for family in IN_NFT.values()]
_PROGRAMS = ("iptables", "ip6tables")


def removal(saved: str) -> str:
    """Turns iptables-save's output into input for iptables-restore --noflush, or "" if nothing is to go."""
    found = []
    for table, body in re.findall(r"^\*(\S+)\n(.*?)^COMMIT", saved, re.MULTILINE | re.DOTALL):
        chains = [name for name in re.findall(r"^:(\S+)", body, re.MULTILINE) if _CHAIN.fullmatch(name)]
        rules = re.findall(r"^-A ((\S+) (?:.* )?-[jg] (\S+))$", body, re.MULTILINE)
        jumps = [f"-D {rule}" for rule, chain, target in rules if target in chains and chain not in chains]
        lines = [*jumps, *(f"-{verb} {chain}" for verb in "FX" for chain in chains)]
        found += [f"*{table}", *lines, "COMMIT"] if chains else []
    return "".join(f"{line}\n" for line in found)


class LeftoverRules:
    def _removals(self) -> dict[tuple[str, ...], str]:
        """Maps each command to its input."""
        found: dict[tuple[str, ...], str] = {
            (f"{program}-restore", "--wait", "5", "--noflush"): removal(commands.attempt(f"{program}-save").stdout)
            for program in _PROGRAMS
        }
        listed = [(each["family"], each["name"]) for each in nft.listed("table", "tables")]
        found["nft", "-f", "-"] = "".join(f"delete table {' '.join(each)}\n" for each in _TABLES if each in listed)
        return {command: text for command, text in found.items() if text}

    def exist(self) -> bool:
        return bool(self._removals())

    def remove(self) -> None:
        for command, text in self._removals().items():
            commands.run(*command, stdin=text)
