"""What the checks may ask about this host's pod network."""

from __future__ import annotations

import ipaddress
import json

from ..._core import layout
from ..._core.model.settings import ClusterSettings
from . import commands, forwarding, kernel, kube_proxy, pod_network


class PodProbes:
    def faults(self, shared: ClusterSettings) -> list[str]:
        found = [f"{switch} is off" for switch in kernel.switched_off()]
        if shared.cni == "builtin":
            fault = pod_network.device_fault() or ("" if pod_network.masquerades() else "the pods' NAT rule is gone")
            found += [fault] if fault else []
            found += [f"the chain {chain} drops the pods' traffic" for chain in forwarding.dropping()]
        if shared.kube_proxy and kube_proxy.has_lost_its_rules():
            found.append("kube-proxy's rules are gone")
        return found

    def next_nodes(self) -> list[tuple[str, str]]:
        """Each one's address on the pod network and that of its host, in a ring that starts after this node."""
        links = commands.attempt("ip", "-4", "-json", "address", "show", "dev", layout.VXLAN_DEVICE).stdout or "[]"
        own = [ipaddress.IPv4Address(each["local"]) for link in json.loads(links) for each in link["addr_info"]]
        start = int(own[0]) if own else 0
        return sorted(
            pod_network.neighbours().items(), key=lambda each: (int(ipaddress.IPv4Address(each[0])) - start) % (1 << 32)
        )
