"""Turns a node's rules into nftables' chains and sets. Each chain drops a packet, or returns."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from .. import ips
from ..network.addresses import TRIAL, Holder
from ..network.tables import IN_NFT, Chain, Set, Table, braced
from .objects import DIRECTIONS, EGRESS, INGRESS
from .rules import CLOSED, NODES, Allow, PodRules, Rules

# These chains judge what a pod of this node sends, and what is sent to one.
FROM_POD, TO_POD = "from_pod", "to_pod"
# This counts the packets of an address that no pod with rules has.
UNKNOWN = "unknown"
COUNTERS = (*DIRECTIONS, UNKNOWN, TRIAL)
_MANY = {4: "{ 224.0.0.0/4, 255.255.255.255 }", 6: "ff00::/8"}


def dropping(counter: str) -> str:
    return f'counter name "{counter}" drop'


def of_pod(rules: Rules | None, holder: Holder) -> PodRules:
    """A pod is closed until its rules are there. Without any `rules`, no server enforces policies yet."""
    if holder.uid == TRIAL:
        return PodRules(TRIAL, TRIAL)
    return PodRules() if rules is None else rules.pods.get(holder.uid, PodRules(CLOSED, CLOSED))


def _ports(allows: Sequence[Allow]) -> str:
    """nft refuses ranges that overlap."""
    spans: list[list[int]] = []
    for each in allows:
        if spans and each.first <= spans[-1][1] + 1:
            spans[-1][1] = max(spans[-1][1], each.last)
        else:
            spans.append([each.first, each.last])
    return braced(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def _allowing(allows: Sequence[Allow], side: str) -> Iterator[str]:
    """The port comes first, since comparing it costs less than a look-up in a set."""
    for (group, protocol), same in itertools.groupby(sorted(allows), lambda each: (each.group, each.protocol)):
        words = [f"{protocol} dport {_ports(list(same))}" * bool(protocol), f"{side} @peers_{group}" * bool(group)]
        yield " ".join(filter(None, (*words, "return")))


def table(family: int, rules: Rules | None, holders: Mapping[str, Holder], nodes: Sequence[str]) -> Table:
    """`holders` are this node's pods by address. `nodes` are every node's addresses on the pod network."""
    ip, kind, known = IN_NFT[family], f"ipv{family}_addr", rules or Rules()
    pods = {address: of_pod(rules, each) for address, each in sorted(holders.items()) if ips.family(address) == family}
    chains, groups = {}, set[str]()
    for name, direction, own, other in ((FROM_POD, EGRESS, "saddr", "daddr"), (TO_POD, INGRESS, "daddr", "saddr")):
        lists = {address: getattr(each, direction) for address, each in pods.items()}
        for listed in sorted(set(lists.values()) - {""}):
            allows = known.lists.get(listed, ())
            last = dropping(TRIAL if listed == TRIAL else direction)
            chains[f"{direction}_{listed}"] = Chain([*_allowing(allows, f"{ip} {other}"), last])
            groups.update(each.group for each in allows if each.group)
        verdicts = [
            f"{address} : {f'goto {direction}_{each}' if each else 'return'}" for address, each in lists.items()
        ]
        # No policy keeps a pod from itself, which it may reach through a Service.
        itself = [f"{address} . {address}" for address, each in lists.items() if each]
        lines = [f"{ip} saddr . {ip} daddr {braced(itself)} return"] * bool(itself)
        lines += [f"{ip} {own} vmap {braced(verdicts)}"] * bool(verdicts)
        # The bridge keeps what is sent to many from each isolated pod.
        lines += [f"{ip} daddr {_MANY[family]} return", "fib daddr type broadcast return"] * (name == TO_POD)
        chains[name] = Chain([*lines, dropping(UNKNOWN)])
    sets = {
        f"peers_{name}": Set(kind, each.ipv4 if family == 4 else each.ipv6, each.has_ranges)
        for name, each in known.groups.items()
        if name in groups
    }
    if NODES in groups:
        sets[f"peers_{NODES}"] = Set(kind, " ".join(each for each in nodes if ips.family(each) == family))
    return Table(chains, sets, COUNTERS)
