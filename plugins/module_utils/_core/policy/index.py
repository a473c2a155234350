"""Turns the cluster's objects into each node's rules, and works out again only what a change can have touched."""

from __future__ import annotations

import hashlib
import ipaddress
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .. import ips
from . import objects
from .objects import DIRECTIONS, EGRESS, INGRESS, Block, Labels, Peer, Pod, Pods, Policy, Port
from .rules import CLOSED, NODES, Allow, Group, PodRules, Rules, Touched

_DNS_PORTS = (("dns", "udp"), ("dns-tcp", "tcp"))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _group_id(peer: Peer, port: Port, number: int) -> str:
    return _digest((peer, port, number))


def _group(name: str, words: list[str], *, has_ranges: bool = False) -> Group:
    ipv4, ipv6 = (" ".join(sorted({each for each in words if ips.family(each) == family})) for family in (4, 6))
    return Group(_digest((name, ipv4, ipv6)), ipv4, ipv6, has_ranges)


def _identity(pod: Pod) -> tuple[str, str, str, bool]:
    """A mirror names its UID itself, and must not stand in for a real pod or for one of another namespace."""
    return pod.node, pod.namespace, pod.uid, pod.is_mirror


def _places(pod: Pod, peer: Peer, port: Port) -> list[tuple[int, str]]:
    """Returns each address of a selected pod, with the number that it has for a named port."""
    addresses = [each for each in pod.addresses if not isinstance(peer, Block) or peer.has(each)]
    numbers = pod.numbers(port.name, port.protocol) if port.name else [0]
    return [(number, address) for number in numbers for address in addresses]


def is_dns(pod: Pod) -> bool:
    return pod.namespace == "kube-system" and pod.labels.get("k8s-app") == "kube-dns"


def dns_ports(pod: Pod) -> list[tuple[str, int]]:
    """Every node tries each pod of CoreDNS, to send look-ups past a silent one, and no policy stops that."""
    listed = _DNS_PORTS if is_dns(pod) else ()
    return [(protocol, number) for name, protocol in listed for number in pod.numbers(name, protocol) or [53]]


@dataclass
class _Members:
    """These are the addresses that a peer stands for. With a named port, they are parted by its number on each pod."""

    peer: Peer
    port: Port
    # These are the pods' keys. A set would take more memory.
    pods: dict[str, None]
    # This maps each number to its group's id and content.
    groups: dict[int, tuple[str, Group]] | None = None


class Index:
    """The keys of pods and policies are NAMESPACE/NAME. None stands for an object that is gone."""

    def __init__(self) -> None:
        self.pods: dict[str, Pod] = {}
        self.namespaces: dict[str, Labels] = {}
        self.policies: dict[str, dict[str, Policy]] = {}
        self.service_ranges: tuple[str, ...] = ()
        self._by_uid: dict[tuple[str, str, str, bool], Pod] = {}
        self._dns: dict[str, Pod] = {}
        self._members: dict[tuple[Peer, Port], _Members] = {}
        self._blocks: dict[Block, tuple[str, Group]] = {}
        self._selecting: dict[str, dict[str, list[Policy]]] = {}

    def _entries(self, pod: Pod, peer: Peer, port: Port) -> list[tuple[int, str]]:
        if isinstance(peer, Pods) and not peer.has(pod, self.namespaces.get(pod.namespace)):
            return []
        return _places(pod, peer, port)

    def _place(self, key: str, old: Pod | None, pod: Pod | None) -> list[_Members]:
        """Returns the members that have changed."""
        changed = []
        is_same = old is not None and pod is not None and (old.addresses, old.ports) == (pod.addresses, pod.ports)
        for members in self._members.values():
            was_in, is_in = key in members.pods, bool(pod and self._entries(pod, members.peer, members.port))
            if was_in != is_in or (is_in and not is_same):
                members.pods.pop(key, None)
                members.pods.update({key: None} if is_in else {})
                members.groups = None
                changed.append(members)
        return changed

    def put_pod(self, key: str, pod: Pod | None) -> Touched | None:
        """Pods change all the time, and mostly concern few nodes. Returns None if any node's rules may differ now."""
        if old := self.pods.pop(key, None):
            self._by_uid.pop(_identity(old), None)
            self._selecting.get(old.namespace, {}).pop(key, None)
            self._dns.pop(key, None)
        if pod:
            self.pods[key] = self._by_uid[_identity(pod)] = pod
            self._dns.update({key: pod} if is_dns(pod) else {})
        changed, versions = self._place(key, old, pod), [each for each in (old, pod) if each]
        # A named port can get a group that no node knows yet.
        if any(map(is_dns, versions)) or any(each.port.name for each in changed):
            return None
        groups = frozenset(_group_id(each.peer, each.port, 0) for each in changed)
        return Touched(frozenset(each.node for each in versions), groups)

    def put_namespace(self, name: str, labels: Labels | None) -> None:
        self.namespaces.pop(name, None)
        self.namespaces.update({} if labels is None else {name: labels})
        for key, pod in self.pods.items() if self._members else ():
            if pod.namespace == name:
                self._place(key, pod, pod)

    def put_policy(self, key: str, policy: Policy | None) -> None:
        namespace, _, name = key.partition("/")
        policies = self.policies.pop(namespace, {})
        old = policies.pop(name, None)
        policies.update({name: policy} if policy else {})
        self.policies.update({namespace: policies} if policies else {})
        self._selecting.pop(namespace, None)
        if old:
            left = (each for listed in self.policies.values() for each in listed.values())
            used = {peer for each in left for rules in each.rules.values() for rule in rules for peer in rule.peers}
            self._members = {key: each for key, each in self._members.items() if each.peer in used}
            self._blocks = {block: each for block, each in self._blocks.items() if block in used}

    def pod(self, node: str, namespace: str, uid: str) -> Pod | None:
        return self._by_uid.get((node, namespace, uid, False)) or self._by_uid.get((node, namespace, uid, True))

    def holders(self, cidrs: Iterable[str]) -> dict[str, str]:
        """Maps each address in those ranges that a pod has to that pod's UID."""
        ranges = [ipaddress.ip_network(each) for each in cidrs]
        spans = [(ips.packed(str(each[0])), ips.packed(str(each[-1]))) for each in ranges]
        held = ((address, ips.packed(address), pod.uid) for pod in self.pods.values() for address in pod.addresses)
        return {
            address: uid
            for address, packed, uid in held
            if any(len(first) == len(packed) and first <= packed <= last for first, last in spans)
        }

    def selecting(self, pod: Pod) -> list[Policy]:
        policies, key = self.policies.get(pod.namespace), f"{pod.namespace}/{pod.name}"
        if not policies:
            return []
        known = self._selecting.setdefault(pod.namespace, {})
        if key not in known:
            known[key] = [each for each in policies.values() if objects.selects(each.pods, pod.labels)]
        return known[key]

    def _groups(self, peer: Peer, port: Port) -> dict[int, tuple[str, Group]]:
        if (peer, port) not in self._members:
            found = {key: None for key, pod in self.pods.items() if self._entries(pod, peer, port)}
            self._members[peer, port] = _Members(peer, port, found)
        members = self._members[peer, port]
        if members.groups is None:
            by_number: dict[int, list[str]] = {} if port.name else {0: []}
            for number, address in (entry for key in members.pods for entry in _places(self.pods[key], peer, port)):
                by_number.setdefault(number, []).append(address)
            names = {number: _group_id(peer, port, number) for number in by_number}
            members.groups = {number: (name, _group(name, by_number[number])) for number, name in names.items()}
        return members.groups

    def _whole(self, peer: Peer) -> tuple[str, Group | None]:
        if isinstance(peer, Pods):
            return self._groups(peer, Port())[0]
        if peer is not None and peer not in self._blocks:
            self._blocks[peer] = _digest(peer), _group(_digest(peer), list(map(str, peer.ranges)), has_ranges=True)
        return ("", None) if peer is None else self._blocks[peer]

    def _allows(self, pod: Pod, direction: str, peer: Peer, port: Port) -> Iterator[tuple[Allow, Group | None]]:
        """A port's name is that on the pod which takes the connection."""
        if port.name and direction == EGRESS:
            for number, (name, group) in self._groups(peer, port).items():
                yield Allow(name, port.protocol, number, number), group
            return
        name, whole = self._whole(peer)
        numbers = [(each, each) for each in pod.numbers(port.name, port.protocol)]
        for first, last in numbers if port.name else [(port.first, port.last)]:
            yield Allow(name, port.protocol, first, last), whole

    def _list(self, pod: Pod, direction: str, into: Rules) -> str:
        """Adds the pod's list and its groups, and returns the list's id."""
        policies = [each for each in self.selecting(pod) if direction in each.rules]
        if not policies:
            return ""
        allows = {Allow(NODES, protocol, port, port) for protocol, port in dns_ports(pod) if direction == INGRESS}
        for rule in (rule for each in policies for rule in each.rules[direction]):
            for peer, port in ((peer, port) for peer in rule.peers for port in rule.ports):
                for allow, group in self._allows(pod, direction, peer, port):
                    allows.add(allow)
                    into.groups.update({allow.group: group} if group else {})
        listed = tuple(sorted(allows))
        name = _digest(listed) if listed else CLOSED
        into.lists[name] = listed
        return name

    def _unknown(self, namespace: str) -> PodRules:
        """A pod that the API does not have, or not on that node, may have any label."""
        isolated = {direction for each in self.policies.get(namespace, {}).values() for direction in each.rules}
        return PodRules(*(CLOSED if each in isolated else "" for each in DIRECTIONS))

    def rules(self, node: str, pods: Mapping[str, str]) -> Rules:
        """`pods` maps the UID of each of the node's pods to its namespace."""
        found = Rules(lists={CLOSED: ()})
        for uid, namespace in sorted(pods.items()):
            pod = self.pod(node, namespace, uid)
            lists = [self._list(pod, each, found) for each in DIRECTIONS] if pod else []
            found.pods[uid] = PodRules(*lists) if pod else self._unknown(namespace)
        guards_dns = any(INGRESS in each.rules for pod in self._dns.values() for each in self.selecting(pod))
        groups = sorted(each.digest for each in found.groups.values())
        digest = _digest((found.pods, groups, self.service_ranges, guards_dns))
        return Rules(digest, found.pods, found.lists, found.groups, self.service_ranges, guards_dns)
