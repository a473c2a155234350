"""A node's rules say which addresses may talk to its own pods. They name no other pod, label or policy."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from .objects import LAST_PORT

# The node itself knows who is in this group: the nodes, by their addresses on the pod network.
NODES = "nodes"
# This list allows nothing.
CLOSED = "closed"
_MOST_HELD = 500


@dataclass(frozen=True, order=True)
class Allow:
    # This is a group's id. Without one, anyone is allowed.
    group: str = ""
    # Without a protocol, all traffic is allowed.
    protocol: str = ""
    first: int = 0
    last: int = LAST_PORT


@dataclass(frozen=True)
class Group:
    digest: str
    # Spaces part the addresses, or the ranges, of each family.
    ipv4: str = ""
    ipv6: str = ""
    has_ranges: bool = False


@dataclass(frozen=True)
class PodRules:
    """Each direction has the id of a list, or is open."""

    ingress: str = ""
    egress: str = ""


@dataclass(frozen=True)
class Rules:
    KIND = "pod-rules"

    digest: str = ""
    # The keys are the pods' UIDs.
    pods: dict[str, PodRules] = field(default_factory=dict)
    lists: dict[str, tuple[Allow, ...]] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    # ServiceCIDR objects may have added to the ranges that the cluster was founded with.
    service_ranges: tuple[str, ...] = ()
    # A policy limits who may ask the cluster's DNS.
    guards_dns: bool = False
    # The API still has these addresses of the node's ranges for pods. Only the answer for a new pod lists them.
    taken: dict[str, str] = field(default_factory=dict)

    @property
    def held(self) -> tuple[str, ...]:
        """Returns the digests of the largest groups, which a server need not send again."""
        largest = sorted(self.groups.values(), key=lambda each: -len(each.ipv4) - len(each.ipv6))
        return tuple(each.digest for each in largest[:_MOST_HELD])

    def less(self, held: Iterable[str]) -> Rules:
        known = set(held)
        groups = {name: Group(each.digest) if each.digest in known else each for name, each in self.groups.items()}
        return replace(self, groups=groups)

    def completed(self, earlier: Rules) -> Rules:
        """Undoes `less`."""
        known = {each.digest: each for each in earlier.groups.values()}
        return replace(self, groups={name: known.get(each.digest, each) for name, each in self.groups.items()})


@dataclass(frozen=True)
class Touched:
    """A change in the cluster leaves a node's rules as they were, unless it names the node or one of their groups."""

    nodes: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()

    def has(self, node: str, rules: Rules) -> bool:
        return node in self.nodes or any(each in rules.groups for each in self.groups)


@dataclass(frozen=True)
class Question:
    KIND = "pod-question"

    node: str
    password: str = field(repr=False)
    # This maps the UID of each of the node's pods to its namespace.
    pods: dict[str, str] = field(default_factory=dict)
    # The server waits for a while if the rules still have this digest.
    digest: str = ""
    held: tuple[str, ...] = ()
    # This pod is about to start, so the answer must reflect every policy that has been written.
    new_pod: str = ""
