"""Says in words whether the policies allow a connection."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .. import ips, values
from ..errors import KeelError
from . import index as indexing
from .index import Index
from .objects import EGRESS, INGRESS, LAST_PORT, PROTOCOLS, Block, Peer, Pod, Port

_FORMS = "Give NAMESPACE/POD, a pod of the namespace default, node:NAME, or an address."


@dataclass(frozen=True)
class NodeAddresses:
    own: tuple[str, ...]
    # A node sends to pods from these.
    on_pod_network: tuple[str, ...]


@dataclass(frozen=True)
class End:
    label: str
    addresses: tuple[str, ...]
    pod: Pod | None = None
    # This is set if the end is a node itself.
    node: str = ""


def _at(index: Index, nodes: Mapping[str, NodeAddresses], address: str) -> End:
    for pod in (each for each in index.pods.values() if address in each.addresses):
        return End(f"{pod.namespace}/{pod.name}", (address,), pod)
    for name in (name for name, each in nodes.items() if address in (*each.own, *each.on_pod_network)):
        return End(f"node:{name}", (address,), node=name)
    if any(ipaddress.ip_address(address) in ipaddress.ip_network(each) for each in index.service_ranges):
        raise KeelError(
            f"{address} is a Service's address, and policies judge the pod behind it. Name that pod and its port."
        )
    return End(address, (address,))


def end(index: Index, nodes: Mapping[str, NodeAddresses], word: str, *, sends: bool) -> End:
    word = ips.spelt(word.strip())
    if word.startswith("node:") and word[5:] in nodes:
        found = End(word, nodes[word[5:]].own, node=word[5:])
    elif values.is_address(word):
        found = _at(index, nodes, word)
    elif (pod := index.pods.get(word if "/" in word else f"default/{word}")) and pod.addresses:
        found = End(f"{pod.namespace}/{pod.name}", pod.addresses, pod)
    else:
        raise KeelError(
            f"{word[:100]!r} is no node, and no pod with an address of its own. {_FORMS} "
            "For a pod on its host's network, give the node."
        )
    return End(found.label, nodes[found.node].on_pod_network, node=found.node) if sends and found.node else found


def port(word: str, target: End) -> tuple[str, int]:
    name, _, protocol = word.strip().lower().partition("/")
    named = [each for each in (target.pod.ports if target.pod else ()) if each.name == name]
    for each in (each for each in named if protocol in ("", each.protocol)):
        return each.protocol, each.number
    if protocol not in ("", *PROTOCOLS) or not re.fullmatch(r"[0-9]{1,5}", name) or not 0 < int(name) <= LAST_PORT:
        raise KeelError(
            f"{word[:100]!r} is no port of {target.label}. Give a number or a port's name, such as 80, 53/udp or http."
        )
    return protocol or "tcp", int(name)


def _has(index: Index, peer: Peer, other: End, address: str) -> bool:
    if peer is None or isinstance(peer, Block):
        return peer is None or peer.has(address)
    return other.pod is not None and peer.has(other.pod, index.namespaces.get(other.pod.namespace))


def _covers(allowed: Port, target: End, protocol: str, number: int) -> bool:
    if allowed.name:
        return allowed.protocol == protocol and bool(
            target.pod and number in target.pod.numbers(allowed.name, protocol)
        )
    return allowed.protocol in ("", protocol) and allowed.first <= number <= allowed.last


def _side(index: Index, direction: str, source: End, target: End, family: int, to: tuple[str, int]) -> tuple[bool, str]:
    own, other = (source, target) if direction == EGRESS else (target, source)
    if own.pod is None:
        return True, "it is no pod, so no policy applies"
    if own.pod == other.pod:
        return True, "a pod always reaches itself"
    if direction == INGRESS and other.node and (other.node == own.pod.node or to in indexing.dns_ports(own.pod)):
        return True, "a node always reaches its own pods, and the cluster's DNS"
    isolating = sorted(
        (each for each in index.selecting(own.pod) if direction in each.rules), key=lambda each: each.name
    )
    address = ips.of_family(other.addresses, family)
    allowing = [
        f"{policy.namespace}/{policy.name} ({direction} rule {number})"
        for policy in isolating
        for number, rule in enumerate(policy.rules[direction], 1)
        if any(_has(index, peer, other, address) for peer in rule.peers)
        if any(_covers(each, target, *to) for each in rule.ports)
    ]
    if allowing or not isolating:
        return True, f"allowed by {', '.join(allowing)}" if allowing else f"no policy selects it for {direction}"
    names = ", ".join(f"{each.namespace}/{each.name}" for each in isolating)
    return False, f"denied, since it is selected by {names}, and no rule there matches"


def verdicts(index: Index, source: End, target: End, to: tuple[str, int]) -> Iterator[tuple[bool, Sequence[str]]]:
    """Yields for each family whether the connection is allowed, and the lines that say why."""
    families = [each for each in (4, 6) if all(ips.of_family(side.addresses, each) for side in (source, target))]
    if not families:
        raise KeelError(f"{source.label} and {target.label} have no address of the same family.")
    for family in families:
        leaves, arrives = (_side(index, each, source, target, family, to) for each in (EGRESS, INGRESS))
        is_allowed = leaves[0] and arrives[0]
        start, finish = (ips.of_family(side.addresses, family) for side in (source, target))
        lines = [
            f"{'ALLOWED' if is_allowed else 'DENIED'}: {start} to {finish}, port {to[1]}/{to[0]}",
            f"  Egress from {source.label}: {leaves[1]}.",
            f"  Ingress to {target.label}: {arrives[1]}.",
        ]
        yield is_allowed, lines
