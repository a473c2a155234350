"""Lets the pods' traffic, and no other, through a firewall that drops forwarded packets.

In netfilter a drop in any table is final, so the rules must stand in the chain that drops. They go at its end, where
the operator's own rules come before them.
"""

from __future__ import annotations

import shlex
import socket
import struct
from collections.abc import Collection, Sequence

from ..._core import ips, layout
from . import commands, nft
from .disk import Disk

_COMMENT = "kubekeel-pods"
_DEVICES = (layout.BRIDGE_DEVICE, layout.VXLAN_DEVICE)
# These match replies, and what a Service or host port sent to a pod.
_STATES = "RELATED,ESTABLISHED,DNAT"
IN_NFT = {4: "ip", 6: "ip6"}
_IPTABLES = {4: "iptables", 6: "ip6tables"}
# `iptables` no longer reads these chains once `nft` has written to them.
_OF_IPTABLES = [(family, "filter", "FORWARD") for family in IN_NFT.values()]
_WAIT = ("--wait", "5")
_NETLINK_NETFILTER, _NFT_MSG_GETGEN, _REQUEST = 12, 10 << 8 | 16, 1

Chain = tuple[str, str, str]


def generation() -> bytes | None:
    """Returns a value that changes with nftables, or None beside legacy iptables, which has no such value."""
    if any("filter" in Disk().read(f"/proc/net/{each}_tables_names").split() for each in IN_NFT.values()):
        return None
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as kernel:
        kernel.send(struct.pack("IHH12x", 20, _NFT_MSG_GETGEN, _REQUEST))
        return kernel.recv(4096)[24:28]


def _chains(families: Collection[int], *policies: str) -> list[Chain]:
    wanted = ("inet", *(IN_NFT[family] for family in families))
    found = [
        (each["family"], each["table"], each["name"])
        for each in nft.listed("chain", "chains")
        if each.get("hook") == "forward" and each["family"] in wanted and each.get("policy") in policies
    ]
    return [chain for chain in found if chain not in _OF_IPTABLES]


def _our_handles(chain: Chain) -> list[int]:
    return [rule["handle"] for rule in nft.listed("rule", "chain", *chain) if rule.get("comment") == _COMMENT]


def _iptables_rules(family: int) -> list[str]:
    return commands.attempt(_IPTABLES[family], *_WAIT, "--list-rules", "FORWARD").stdout.splitlines()


def _iptables_drops(family: int) -> bool:
    rules = _iptables_rules(family)
    return "-P FORWARD DROP" in rules and not any(_COMMENT in rule for rule in rules)


def _dropping(families: Collection[int]) -> list[Chain]:
    return [chain for chain in _chains(families, "drop") if not _our_handles(chain)]


def dropping(families: Collection[int]) -> list[str]:
    of_iptables = [f"FORWARD of {_IPTABLES[family]}" for family in families if _iptables_drops(family)]
    return [*of_iptables, *(" ".join(chain) for chain in _dropping(families))]


def _sources(pods: str) -> list[tuple[str, str]]:
    """Returns (device, range) pairs. The bridge's neighbour discovery passes here too, and never leaves it."""
    discovery = [(layout.BRIDGE_DEVICE, ips.LINK_LOCAL_6)] if ips.family(pods) == 6 else []
    return [*((device, pods) for device in _DEVICES), *discovery]


def _nft_matches(pods: str) -> list[str]:
    ip = IN_NFT[ips.family(pods)]
    matches = [f'iifname "{device}" {ip} saddr {source}' for device, source in _sources(pods)]
    return matches + [f"{ip} daddr {pods} ct {test}" for test in ("state established,related", "status dnat")]


def let_through(cidrs: Sequence[str]) -> bool:
    """Returns whether rules were missing. Each chain gets its rules in one transaction."""
    for_iptables = [pods for pods in cidrs if _iptables_drops(ips.family(pods))]
    chains = _dropping([ips.family(pods) for pods in cidrs])
    for pods in for_iptables:
        matches = [f"-i {device} -s {source}" for device, source in _sources(pods)]
        matches.append(f"-d {pods} -m conntrack --ctstate {_STATES}")
        rules = "".join(f"-A FORWARD {match} -m comment --comment {_COMMENT} -j ACCEPT\n" for match in matches)
        commands.run(f"{_IPTABLES[ips.family(pods)]}-restore", *_WAIT, "--noflush", stdin=f"*filter\n{rules}COMMIT\n")
    for family, table, name in chains:
        seen = [pods for pods in cidrs if family in ("inet", IN_NFT[ips.family(pods)])]
        matches = [match for pods in seen for match in _nft_matches(pods)]
        rules = "".join(f'add rule {family} {table} {name} {each} accept comment "{_COMMENT}"\n' for each in matches)
        commands.run("nft", "-f", "-", stdin=rules)
    return bool(for_iptables or chains)


def remove_rules() -> None:
    for family, program in _IPTABLES.items():
        for rule in (each for each in _iptables_rules(family) if _COMMENT in each):
            commands.attempt(program, *_WAIT, "-D", *shlex.split(rule)[1:])
    for chain in _chains(IN_NFT, "drop", "accept"):
        for handle in _our_handles(chain):
            commands.attempt("nft", "delete", "rule", *chain, "handle", str(handle))
