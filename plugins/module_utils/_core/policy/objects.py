"""Reads pods, namespaces and NetworkPolicies as the API sends them, and keeps only what a policy can depend on."""

from __future__ import annotations

import ipaddress
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Union

from .. import ips

Object = Mapping[str, Any]
Labels = Mapping[str, str]
Network = Union[ipaddress.IPv4Network, ipaddress.IPv6Network]

INGRESS, EGRESS = DIRECTIONS = ("ingress", "egress")
PROTOCOLS = ("tcp", "udp", "sctp")
LAST_PORT = 65535
# A static pod's sandbox has this as its UID, and not that of its mirror in the API.
_MIRROR = "kubernetes.io/config.mirror"


class Requirement(NamedTuple):
    key: str
    operator: str
    values: tuple[str, ...]

    def is_met(self, labels: Labels) -> bool:
        if self.operator in ("Exists", "DoesNotExist"):
            return (self.key in labels) == (self.operator == "Exists")
        return (labels.get(self.key) in self.values) == (self.operator == "In")


Selector = tuple[Requirement, ...]


class NamedPort(NamedTuple):
    name: str
    protocol: str
    number: int


class Pod(NamedTuple):
    uid: str
    namespace: str
    name: str
    node: str
    labels: Labels
    addresses: tuple[str, ...]
    ports: tuple[NamedPort, ...]
    # Whoever may create a pod can claim any UID in this way.
    is_mirror: bool = False

    def numbers(self, name: str, protocol: str) -> list[int]:
        return [each.number for each in self.ports if (each.name, each.protocol) == (name, protocol)]


@dataclass(frozen=True)
class Pods:
    """These are the pods of one namespace or, without its name, of those that `namespaces` selects."""

    namespace: str
    namespaces: Selector
    pods: Selector

    def has(self, pod: Pod, namespace_labels: Labels | None) -> bool:
        """A namespace that is not known yet matches no selector, since it may have any label."""
        if self.namespace:
            return pod.namespace == self.namespace and selects(self.pods, pod.labels)
        if self.namespaces and (namespace_labels is None or not selects(self.namespaces, namespace_labels)):
            return False
        return selects(self.pods, pod.labels)


@dataclass(frozen=True)
class Block:
    """These ranges are what is left of an ipBlock without its exceptions."""

    ranges: tuple[Network, ...]

    def has(self, address: str) -> bool:
        parsed = ipaddress.ip_address(address)
        return any(parsed in each for each in self.ranges)


# None stands for anyone.
Peer = Union[Pods, Block, None]


class Port(NamedTuple):
    # Without a protocol, this is all traffic.
    protocol: str = ""
    first: int = 0
    last: int = LAST_PORT
    name: str = ""


class Rule(NamedTuple):
    peers: tuple[Peer, ...]
    ports: tuple[Port, ...]


class Policy(NamedTuple):
    namespace: str
    name: str
    pods: Selector
    # The policy isolates its pods in each direction that is a key.
    rules: Mapping[str, tuple[Rule, ...]]


def selects(selector: Selector, labels: Labels) -> bool:
    return all(each.is_met(labels) for each in selector)


def _network(word: str) -> Network | None:
    """Kubernetes has accepted leading zeros, which it reads as decimal, host bits, and IPv4 within IPv6."""
    try:
        found = ipaddress.ip_network(re.sub(r"(?<![0-9a-fA-F])0+(?=\d)", "", word), strict=False)
    except ValueError:
        return None
    mapped = getattr(found.network_address, "ipv4_mapped", None)
    return None if "%" in word else ipaddress.ip_network((mapped, found.prefixlen - 96)) if mapped else found


def _without(whole: Network, holes: Iterable[Network]) -> tuple[Network, ...]:
    kind, start = type(whole.network_address), int(whole.network_address)
    spans, end = [], int(whole.broadcast_address)
    for hole in sorted(each for each in holes if each.version == whole.version and each.overlaps(whole)):
        spans.append((start, int(hole.network_address) - 1))
        start = max(start, int(hole.broadcast_address) + 1)
    spans.append((start, end))
    summarise: Any = ipaddress.summarize_address_range
    return tuple(each for first, last in spans if first <= last for each in summarise(kind(first), kind(last)))


def _block(document: Object) -> Block:
    """A block that cannot be read in full matches nothing."""
    whole, *holes = found = [_network(each) for each in (document.get("cidr", ""), *(document.get("except") or ()))]
    return Block(() if whole is None or None in found else _without(whole, filter(None, holes)))


def _selector(document: Object | None) -> Selector:
    labels, expressions = (document or {}).get("matchLabels") or {}, (document or {}).get("matchExpressions") or ()
    found = [Requirement(key, "In", (value,)) for key, value in labels.items()]
    found += [
        Requirement(each["key"], each["operator"], tuple(sorted(each.get("values") or ()))) for each in expressions
    ]
    return tuple(sorted(found))


def _peer(document: Object, namespace: str) -> Peer:
    namespaces, pods = document.get("namespaceSelector"), document.get("podSelector")
    if namespaces is None and pods is None:
        return _block(document.get("ipBlock") or {})
    return Pods(namespace if namespaces is None else "", _selector(namespaces), _selector(pods))


def _port(document: Object) -> Port:
    protocol, port = (document.get("protocol") or "TCP").lower(), document.get("port")
    if isinstance(port, str):
        return Port(protocol, name=port)
    return Port(protocol) if port is None else Port(protocol, port, document.get("endPort") or port)


def _rule(document: Object, side: str, namespace: str) -> Rule:
    peers = tuple(_peer(each, namespace) for each in document.get(side) or ())
    return Rule(peers or (None,), tuple(map(_port, document.get("ports") or ())) or (Port(),))


def policy(document: Object) -> Policy:
    """The API server has filled in `policyTypes`."""
    namespace, spec = document["metadata"]["namespace"], document["spec"]
    rules = {
        direction: tuple(_rule(each, side, namespace) for each in spec.get(direction) or ())
        for direction, side in ((INGRESS, "from"), (EGRESS, "to"))
        if direction.title() in spec.get("policyTypes", ())
    }
    return Policy(namespace, document["metadata"]["name"], _selector(spec.get("podSelector")), rules)


def labels(document: Object) -> Labels:
    return {sys.intern(key): sys.intern(value) for key, value in (document["metadata"].get("labels") or {}).items()}


def pod(document: Object) -> Pod | None:
    """No policy applies to a pod on its host's network, and a pod that has ended keeps its address only on paper."""
    metadata, spec, status = document["metadata"], document.get("spec", {}), document.get("status", {})
    if spec.get("hostNetwork") or status.get("phase") in ("Succeeded", "Failed"):
        return None
    sidecars = [each for each in spec.get("initContainers") or () if each.get("restartPolicy") == "Always"]
    ports = (port for each in (*spec.get("containers", ()), *sidecars) for port in each.get("ports") or ())
    # A kubelet writes the addresses, and they end up in other nodes' rules.
    listed = (_network(each.get("ip", "")) for each in status.get("podIPs") or ())
    mirrored = (metadata.get("annotations") or {}).get(_MIRROR, "")
    return Pod(
        mirrored or metadata.get("uid", ""),
        sys.intern(metadata["namespace"]),
        metadata["name"],
        sys.intern(spec.get("nodeName", "")),
        labels(document),
        tuple(ips.spelt(str(each.network_address)) for each in listed if each and each.num_addresses == 1),
        tuple(
            NamedPort(sys.intern(each["name"]), each.get("protocol", "TCP").lower(), each["containerPort"])
            for each in ports
            if each.get("name")
        ),
        bool(mirrored),
    )
