"""Says how many seconds a node leaves between its requests. All nodes share each rate."""

from __future__ import annotations

# A node renders its files and confirms them this often, although nothing has changed.
RENDER_SECONDS = 300


def _shared(nodes: int, a_second: float, shortest: float, longest: float = float("inf")) -> float:
    return min(max(nodes / a_second, shortest), longest)


def cluster_poll(nodes: int) -> float:
    """Each agent must ask well within the time for which a rotation waits."""
    return _shared(nodes, 20, 0, 30)


def package_poll(nodes: int) -> float:
    """The rate also spreads the agents' downloads over time."""
    return _shared(nodes, 4, 15)


def watch(nodes: int) -> int:
    """Kubernetes' own clients also keep a watch for up to ten minutes."""
    return int(_shared(nodes, 2, 60, 600))


def dns_probe(nodes: int) -> float:
    """The rate is for each pod of CoreDNS."""
    return _shared(nodes, 200, 1)


def new_peers(nodes: int) -> float:
    """Setting up the peers takes longer the more there are, so a burst of changes is taken in a few goes."""
    return _shared(nodes, 1000, 0, 1)
