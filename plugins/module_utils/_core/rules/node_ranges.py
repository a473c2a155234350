from __future__ import annotations

import ipaddress
from collections.abc import Mapping, Sequence

from ..model.stored_settings import ClusterSettings

Flags = Mapping[str, Sequence[str]]

_PREFIXES = {4: 24, 6: 64}


def _prefix(flags: Flags, family: int) -> int:
    stated = flags.get(f"node-cidr-mask-size-ipv{family}") or flags.get("node-cidr-mask-size")
    return int(stated[-1]) if stated and stated[-1].isdecimal() else _PREFIXES[family]


def shortage(shared: ClusterSettings, flags: Flags, nodes: int) -> str:
    """Says why that many nodes do not fit, if they do not. `flags` are the controller manager's.

    Another pod network may hand out addresses in its own way.
    """
    for network in map(ipaddress.ip_network, shared.pod_cidr if shared.cni == "builtin" else ()):
        prefix = _prefix(flags, network.version)
        if nodes > (room := 1 << max(prefix - network.prefixlen, 0)):
            return (
                f"The pod range {network} (keel_pod_cidr) has a /{prefix} for {room} nodes, and none is left for more. "
                "Take a node out with remove_node, or build a cluster with a wider range."
            )
    return ""
