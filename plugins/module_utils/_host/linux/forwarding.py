"""Lets the pods' traffic, and no other, through a firewall that drops forwarded packets.

In netfilter a drop in any table is final, so the rules must stand in the chain that drops. They go at its end, where
the operator's own rules come before them.
"""

from __future__ import annotations

import json
import shlex
import socket
import struct
from collections.abc import Sequence
from typing import Any

from ..._core import layout
from . import commands
from .disk import Disk

_COMMENT = "kubekeel-pods"
_DEVICES = (layout.BRIDGE_DEVICE, layout.VXLAN_DEVICE)
# Replies, and what a Service or a host port has addressed to a pod.
_STATES = "RELATED,ESTABLISHED,DNAT"
# `iptables` no longer reads this chain once `nft` has written to it.
_OF_IPTABLES = ("ip", "filter", "FORWARD")
_IPTABLES = ("iptables", "--wait", "5")
_NETLINK_NETFILTER, _NFT_MSG_GETGEN, _REQUEST = 12, 10 << 8 | 16, 1

Chain = tuple[str, str, str]


def generation() -> bytes | None:
    """It changes with each change of nftables. None beside the legacy iptables, which has nothing like it."""
    if "filter" in Disk().read("/proc/net/ip_tables_names").split():
        return None
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER) as kernel:
        kernel.send(struct.pack("IHH12x", 20, _NFT_MSG_GETGEN, _REQUEST))
        return kernel.recv(4096)[24:28]


def _listed(kind: str, *what: str) -> list[dict[str, Any]]:
    output = commands.attempt("nft", "--json", "list", *what).stdout or '{"nftables": []}'
    return [each[kind] for each in json.loads(output)["nftables"] if kind in each]


def _chains(*policies: str) -> list[Chain]:
    found = [
        (each["family"], each["table"], each["name"])
        for each in _listed("chain", "chains")
        if each.get("hook") == "forward" and each["family"] in ("ip", "inet") and each.get("policy") in policies
    ]
    return [chain for chain in found if chain != _OF_IPTABLES]


def _our_handles(chain: Chain) -> list[int]:
    return [rule["handle"] for rule in _listed("rule", "chain", *chain) if rule.get("comment") == _COMMENT]


def _iptables_rules() -> list[str]:
    return commands.attempt(*_IPTABLES, "--list-rules", "FORWARD").stdout.splitlines()


def _iptables_drops() -> bool:
    rules = _iptables_rules()
    return "-P FORWARD DROP" in rules and not any(_COMMENT in rule for rule in rules)


def _dropping() -> list[Chain]:
    return [chain for chain in _chains("drop") if not _our_handles(chain)]


def dropping() -> list[str]:
    """The chains that drop the pods' traffic."""
    return [*(["FORWARD of iptables"] if _iptables_drops() else []), *(" ".join(chain) for chain in _dropping())]


def let_through(cidrs: Sequence[str]) -> bool:
    """Whether that was needed. The rules of one chain are added in one transaction."""
    pods, has_iptables, chains = ",".join(cidrs), _iptables_drops(), _dropping()
    if has_iptables:
        matches = [f"-i {device} -s {pods}" for device in _DEVICES] + [f"-d {pods} -m conntrack --ctstate {_STATES}"]
        rules = "".join(f"-A FORWARD {match} -m comment --comment {_COMMENT} -j ACCEPT\n" for match in matches)
        commands.run("iptables-restore", "--wait", "5", "--noflush", stdin=f"*filter\n{rules}COMMIT\n")
    for family, table, name in chains:
        matches = [f'iifname "{device}" ip saddr {{ {pods} }}' for device in _DEVICES]
        matches += [f"ip daddr {{ {pods} }} ct {test}" for test in ("state established,related", "status dnat")]
        rules = "".join(f'add rule {family} {table} {name} {each} accept comment "{_COMMENT}"\n' for each in matches)
        commands.run("nft", "-f", "-", stdin=rules)
    return has_iptables or bool(chains)


def remove_rules() -> None:
    for rule in (each for each in _iptables_rules() if _COMMENT in each):
        commands.attempt(*_IPTABLES, "-D", *shlex.split(rule)[1:])
    for chain in _chains("drop", "accept"):
        for handle in _our_handles(chain):
            commands.attempt("nft", "delete", "rule", *chain, "handle", str(handle))
