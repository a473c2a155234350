"""Checks that a node has its current rules, enforces them, and encrypts where it should."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._core import layout
from ..._core.errors import UnreachableError
from ..._core.model.findings import Finding, Kind
from ..._core.network.tunnels import ENCRYPTED, Tunnel
from ..._host.host import Host
from ..._host.store.node_files import NodeState
from .firewall import saved


def is_builtin(node_state: NodeState) -> bool:
    return node_state.node.runs_pods and node_state.trust.settings.cni == "builtin"


def is_encrypted(host: Host) -> bool:
    return (saved(host, Tunnel, layout.POD_TUNNEL) or Tunnel()).uses == ENCRYPTED


def pods_that_may_ask_dns(host: Host) -> Sequence[str]:
    """Returns the network namespaces of the pods that no policy keeps from the cluster's DNS."""
    try:
        return list(host.pod_guard.ask({"ask": "state"})["may_ask_dns"])
    except UnreachableError:
        return []


def policy(host: Host, node_state: NodeState) -> Iterator[Finding]:
    if not is_builtin(node_state):
        return
    try:
        problem = host.pod_guard.ask({"ask": "state"})["problem"]
    except UnreachableError as error:
        problem = str(error)
    if problem:
        yield Kind.STALE_RULES.of(error=problem[:500], port=layout.JOIN_PORT)
    elif leak := host.containers.trial(node_state.trust.settings).leak:
        yield Kind.NOT_ENFORCED.of(leak=leak)
