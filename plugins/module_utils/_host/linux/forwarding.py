"""Lets the pods' traffic, and no other, through a firewall that drops forwarded packets.

In netfilter a drop in any table is final, so the rules must stand in the chain that drops. They go at its end, where
the operator's own rules come before them.
"""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Collection, Sequence

from ..._core import ips, layout
from ..._core.model.stored_settings import ClusterSettings
from ..._core.network.tables import IN_NFT
from . import commands, nft, rule_tables
from .disk import Disk

# Each rule's comment begins with this.
_COMMENT = "kubekeel-pods"
# These match replies, and what a Service or host port sent to a pod.
_STATES = "RELATED,ESTABLISHED,DNAT"
_IPTABLES = {4: "iptables", 6: "ip6tables"}
# `iptables` no longer reads these chains once `nft` has written to them.
_OF_IPTABLES = [(family, "filter", "FORWARD") for family in IN_NFT.values()]
_WAIT = ("--wait", "5")

Chain = tuple[str, str, str]


def generation() -> int | None:
    """Returns a value that changes with nftables, or None beside legacy iptables, which has no such value."""
    if any("filter" in Disk().read(f"/proc/net/{each}_tables_names").split() for each in IN_NFT.values()):
        return None
    return rule_tables.generation()


def _comment(shared: ClusterSettings) -> str:
    """The comment changes with the rules, so that earlier ones are told apart and replaced."""
    return f"{_COMMENT}-{hashlib.sha256(repr((layout.POD_DEVICES, shared.pod_access_from)).encode()).hexdigest()[:8]}"


def _chains(families: Collection[int], *policies: str) -> list[Chain]:
    wanted = ("inet", *(IN_NFT[family] for family in families))
    found = [
        (each["family"], each["table"], each["name"])
        for each in nft.listed("chain", "chains")
        if each.get("hook") == "forward" and each["family"] in wanted and each.get("policy") in policies
    ]
    return [chain for chain in found if chain not in _OF_IPTABLES]


def _ours(chain: Chain) -> dict[int, str]:
    """Maps the handle of each of our rules to its comment."""
    rules = nft.listed("rule", "chain", *chain)
    return {rule["handle"]: rule["comment"] for rule in rules if rule.get("comment", "").startswith(_COMMENT)}


def _iptables_rules(family: int) -> list[str]:
    return commands.attempt(_IPTABLES[family], *_WAIT, "--list-rules", "FORWARD").stdout.splitlines()


def _iptables_drops(family: int, comment: str) -> bool:
    rules = _iptables_rules(family)
    return "-P FORWARD DROP" in rules and not any(comment in rule for rule in rules)


def _dropping(shared: ClusterSettings) -> list[Chain]:
    return [chain for chain in _chains(shared.families, "drop") if _comment(shared) not in _ours(chain).values()]


def dropping(shared: ClusterSettings) -> list[str]:
    of_iptables = [
        f"FORWARD of {_IPTABLES[each]}" for each in shared.families if _iptables_drops(each, _comment(shared))
    ]
    return [*of_iptables, *(" ".join(chain) for chain in _dropping(shared))]


def _sources(pods: str) -> list[tuple[str, str]]:
    """Returns (device, range) pairs. The bridge's neighbour discovery passes here too, and never leaves it."""
    discovery = [(layout.BRIDGE_DEVICE, ips.LINK_LOCAL_6)] if ips.family(pods) == 6 else []
    return [*((device, pods) for device in layout.POD_DEVICES), *discovery]


def _of_family(ranges: Sequence[str], pods: str) -> list[str]:
    return [each for each in ranges if ips.family(each) == ips.family(pods)]


def _nft_matches(pods: str, access: Sequence[str]) -> list[str]:
    ip = IN_NFT[ips.family(pods)]
    matches = [f'iifname "{device}" {ip} saddr {source}' for device, source in _sources(pods)]
    matches += [f"{ip} saddr {source} {ip} daddr {pods}" for source in _of_family(access, pods)]
    return matches + [f"{ip} daddr {pods} ct {test}" for test in ("state established,related", "status dnat")]


def _iptables_removals(family: int) -> list[str]:
    return [f"-D{rule.removeprefix('-A')}" for rule in _iptables_rules(family) if _COMMENT in rule]


def let_through(shared: ClusterSettings) -> bool:
    """Returns whether rules were missing. Each chain gets its rules in one transaction."""
    comment, access, chains = _comment(shared), shared.pod_access_from, _dropping(shared)
    for_iptables = [pods for pods in shared.pod_cidr if _iptables_drops(ips.family(pods), comment)]
    for pods in for_iptables:
        matches = [f"-i {device} -s {source}" for device, source in _sources(pods)]
        matches += [f"-s {source} -d {pods}" for source in _of_family(access, pods)]
        matches.append(f"-d {pods} -m conntrack --ctstate {_STATES}")
        added = [f"-A FORWARD {match} -m comment --comment {comment} -j ACCEPT" for match in matches]
        lines = "".join(f"{line}\n" for line in ("*filter", *_iptables_removals(ips.family(pods)), *added, "COMMIT"))
        commands.run(f"{_IPTABLES[ips.family(pods)]}-restore", *_WAIT, "--noflush", stdin=lines)
    for chain in chains:
        name, seen = (
            " ".join(chain),
            [pods for pods in shared.pod_cidr if chain[0] in ("inet", IN_NFT[ips.family(pods)])],
        )
        removed = [f"delete rule {name} handle {handle}\n" for handle in _ours(chain)]
        added = [
            f'add rule {name} {each} accept comment "{comment}"\n'
            for pods in seen
            for each in _nft_matches(pods, access)
        ]
        commands.run("nft", "-f", "-", stdin="".join((*removed, *added)))
    return bool(for_iptables or chains)


def remove_rules() -> None:
    for family, program in _IPTABLES.items():
        for removal in _iptables_removals(family):
            commands.attempt(program, *_WAIT, *shlex.split(removal))
    for chain in _chains(IN_NFT, "drop", "accept"):
        for handle in _ours(chain):
            commands.attempt("nft", "delete", "rule", *chain, "handle", str(handle))
