"""Reads from the Nodes' notices how far the cluster is with its tunnel and its policies."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ..model.stored_settings import ClusterSettings
from ..prose import first_few
from . import tunnels
from .tunnels import ENCRYPTED, Nodes

_MOST_NAMED = 20


def _named(names: Iterable[str]) -> str:
    return first_few(sorted(names), _MOST_NAMED)


def earlier(nodes: Nodes) -> list[str]:
    """These nodes run an earlier release, or have not come up since they joined."""
    return [name for name, each in nodes.items() if not each.notice.wants]


def is_done(nodes: Nodes, settings: ClusterSettings) -> bool:
    wants = tunnels.wanted(settings.pod_encryption)
    notices = [each.notice for each in nodes.values()]
    # A node without a notice uses VXLAN.
    return all((each.uses or tunnels.PLAIN) == wants and not (each.next_key or each.fault) for each in notices)


def unenforced(nodes: Nodes, policies: Sequence[str]) -> list[str]:
    if not (policies and (names := earlier(nodes))):
        return []
    return [f"These NetworkPolicies begin to hold on {_named(names)} when site has run there: {', '.join(policies)}."]


def blocked(nodes: Nodes, settings: ClusterSettings) -> list[str]:
    """Names the pairs that have not reached each other, although both have tried."""
    wants = tunnels.wanted(settings.pod_encryption)
    trying = {name for name, each in nodes.items() if each.notice.wants == wants and not each.notice.fault}
    pairs = {
        " and ".join(sorted((name, other))) for name in trying for other in trying & {*nodes[name].notice.unreached}
    }
    port = settings.wireguard_port if wants == ENCRYPTED else settings.vxlan_port
    return [f"{port}/udp carries nothing between {first_few(sorted(pairs), _MOST_NAMED, '; ')}"] if pairs else []


def hindrances(nodes: Nodes, down: Collection[str], settings: ClusterSettings) -> list[str]:
    """Names the nodes that cannot take part in a switch now."""
    wants, up = tunnels.wanted(settings.pod_encryption), {name: nodes[name] for name in nodes if name not in down}
    behind = [name for name, each in up.items() if each.notice.wants not in ("", wants)]
    found = [f"{_named(down)} not Ready"] * bool(down)
    found += [f"site has not updated {_named(earlier(up))}"] * bool(earlier(up))
    found += [f"{_named(behind)} without the new setting"] * bool(behind)
    return found + [f"on {name}, {each.notice.fault}" for name, each in up.items() if each.notice.fault][:_MOST_NAMED]


def state(nodes: Nodes, settings: ClusterSettings) -> str:
    """Says what an unfinished switch means for the pods."""
    uses = {each.notice.uses or tunnels.PLAIN for each in nodes.values()}
    if ENCRYPTED not in uses:
        return "Pod traffic between nodes is NOT encrypted yet, and stays on VXLAN"
    if settings.pod_encryption:
        return "Pod traffic between nodes is encrypted, and a node that does not encrypt is cut off from it"
    return "Pod traffic between nodes is still encrypted"
