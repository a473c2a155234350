"""Decides whether a node sends its pods' traffic over VXLAN or over WireGuard.

Each node says on its Node what it wants, what it uses and whom it has reached the other way. All of them read that, so
no node leads, and a node without SSH takes part like any other.
"""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import formats, ips, values
from ..errors import KeelError

ANNOTATION = "kubekeel.cluster/tunnel"
PLAIN, ENCRYPTED = "vxlan", "wireguard"
MOST_NAMED = 5


@dataclass(frozen=True)
class Notice:
    KIND = "tunnel-notice"

    wants: str = ""
    uses: str = ""
    # These are public keys. Peers learn the next one ahead, so that its first handshake succeeds.
    key: str = ""
    next_key: str = ""
    port: int = 0
    # This is the digest of the nodes' names, once the node has reached all of them the way that it wants.
    reached: str = ""
    unreached: tuple[str, ...] = ()
    fault: str = ""
    # A server writes this in place of the rest.
    is_revoked: bool = False


@dataclass(frozen=True)
class NodeRoute:
    """A Node's pod ranges or its first address may still be missing. An earlier release writes no notice."""

    ranges: tuple[str, ...] = ()
    ip: str = ""
    notice: Notice = field(default_factory=Notice)
    # It has no notice, and is not waiting for its pod network as a Node that has just registered does.
    is_earlier: bool = False

    @property
    def gateways(self) -> tuple[str, ...]:
        return tuple(each.partition("/")[0] for each in self.ranges)


@dataclass(frozen=True)
class Tunnel:
    """A node keeps this on its disk, so its rules stay as they were while no server answers."""

    KIND = "tunnel"

    uses: str = ""
    # Every node has moved to WireGuard, so VXLAN is taken from none.
    is_sealed: bool = False
    # These are this node's pod ranges, and then every node's address and its addresses on the pod network.
    ranges: tuple[str, ...] = ()
    nodes: tuple[str, ...] = ()
    gateways: tuple[str, ...] = ()


@dataclass(frozen=True)
class WirePeer:
    endpoint: str
    ranges: frozenset[str]
    # This has WireGuard shake hands without any traffic.
    keeps_alive: bool = False


Nodes = Mapping[str, NodeRoute]


def wanted(encryption: bool) -> str:
    return ENCRYPTED if encryption else PLAIN


def _notice(text: str) -> Notice:
    with contextlib.suppress(KeelError):
        found = formats.loads(Notice, text, "The notice")
        keys = filter(None, (found.key, found.next_key))
        if (
            all(re.fullmatch(r"[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=", each) for each in keys)
            and 0 <= found.port < 65536
        ):
            return found
    return Notice()


def route(document: Mapping[str, Any]) -> NodeRoute:
    """A kubelet writes its own status and notice, and they end up in commands."""
    listed = document.get("status", {}).get("addresses", [])
    addresses = [each["address"] for each in listed if each["type"] == "InternalIP"]
    usable = [ips.spelt(address) for address in addresses if values.is_address(address) and "%" not in address]
    notice = _notice(document["metadata"].get("annotations", {}).get(ANNOTATION, ""))
    conditions = document.get("status", {}).get("conditions", [])
    is_earlier = not notice.wants and any(each["type"] == "Ready" and each["status"] != "False" for each in conditions)
    return NodeRoute(tuple(document["spec"].get("podCIDRs", ())), usable[0] if usable else "", notice, is_earlier)


def patch(notice: Notice) -> dict[str, Any]:
    return {"metadata": {"annotations": {ANNOTATION: " ".join(formats.dumps(notice).split())}}}


def taking_part(nodes: Nodes) -> dict[str, NodeRoute]:
    return {name: each for name, each in nodes.items() if each.ranges and each.ip and not each.notice.is_revoked}


def roll(names: Collection[str]) -> str:
    return hashlib.sha256(" ".join(sorted(names)).encode()).hexdigest()[:16]


def first_use(wants: str, others: Nodes, *, is_new: bool) -> str:
    """A node that `is_new` has never had pods. It starts with VXLAN only if others may have some on that."""
    if any(each.notice.uses == ENCRYPTED for each in others.values()):
        return ENCRYPTED
    return wants if is_new and not any(each.notice.uses or each.is_earlier for each in others.values()) else PLAIN


def may_switch(wants: str, reached: str, others: Nodes) -> bool:
    """The first node moves once every pair has been tried, and the rest follow it."""
    notices = [each.notice for each in others.values()]
    if any(each.wants == each.uses == wants for each in notices) and wants == ENCRYPTED:
        return True
    return bool(reached) and all(
        each.wants == wants and (each.reached == reached or each.uses == wants) for each in notices
    )


def is_sealed(was_sealed: bool, wants: str, uses: str, others: Nodes) -> bool:
    """Once it is sealed, only the node's own setting opens it again, whatever another node says."""
    return wants == uses == ENCRYPTED and (was_sealed or all(each.notice.uses == uses for each in others.values()))


def needs_wireguard(wants: str, uses: str, others: Nodes) -> bool:
    return ENCRYPTED in (wants, uses) or any(each.notice.uses == ENCRYPTED for each in others.values())


def peers(others: Nodes, own_keys: Sequence[str], *, keep_alive: bool) -> dict[str, WirePeer]:
    """A key counts for one node only, and a key in use comes before one that is announced.

    The first of `own_keys` is in use. Only one of each pair keeps it alive: two that both try fall into
    step, and their handshakes then cancel each other.
    """
    found: dict[str, WirePeer] = {}
    for is_next, name in ((is_next, name) for is_next in (False, True) for name in sorted(others)):
        node, notice = others[name], others[name].notice
        key = notice.next_key if is_next else notice.key
        if key and notice.port and key not in found and key not in own_keys:
            ranges = frozenset(() if is_next else node.ranges)
            found[key] = WirePeer(
                f"{ips.bracketed(node.ip)}:{notice.port}", ranges, keep_alive and not is_next and own_keys[0] < key
            )
    return found
