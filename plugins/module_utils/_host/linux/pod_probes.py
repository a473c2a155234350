"""What the checks may ask about this host's pod network, and how look-ups are sent past a dead pod."""

from __future__ import annotations

import ctypes
import ipaddress
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..._core import ips, layout
from ..._core.model.settings import ClusterSettings
from ..._core.rules.dns_detours import Pod, Routes
from ..remote import datagrams
from . import dns_rules, forwarding, kernel, kube_proxy, netlink, pod_network

_CLONE_NEWNET = 0x40000000
_PODS_TRIED = 5


def _resolves_in(namespace: Path, server: str, name: str) -> bool | None:
    """It moves the calling thread there for good. None if the pod has ended, or has no network yet."""
    try:
        with namespace.open() as handle:
            has_entered = ctypes.CDLL(None).setns(handle.fileno(), _CLONE_NEWNET) == 0
    except FileNotFoundError:
        return None
    if not (has_entered and netlink.source_towards(server)):
        return None
    return any(datagrams.resolves(server, name) for _ in range(3))


class PodProbes:
    def faults(self, shared: ClusterSettings, *, opens_firewall: bool) -> list[str]:
        """Whether an operator's own rules let pods through is for the checks that send something."""
        found = [f"{switch} is off" for switch in kernel.switched_off(shared.families)]
        if shared.cni == "builtin":
            fault = pod_network.device_fault()
            if not fault and not pod_network.masquerades(shared.families):
                fault = "the pods' NAT rule is gone"
            found += [fault] if fault else []
            found += [
                f"the chain {chain} drops the pods' traffic"
                for chain in (forwarding.dropping(shared.families) if opens_firewall else ())
            ]
        if shared.kube_proxy and kube_proxy.has_lost_its_rules(shared.families):
            found.append("kube-proxy's rules are gone")
        return found

    def next_nodes(self, family: int) -> list[tuple[str, str]]:
        """Each one's address on the pod network and that of its host, in a ring that starts after this node."""
        start = int(ipaddress.ip_address(ips.of_family(pod_network.own_addresses(), family) or 0))
        found = [each for each in pod_network.neighbours().items() if each[1] and ips.family(each[0]) == family]
        return sorted(found, key=lambda each: (int(ipaddress.ip_address(each[0])) - start) % (1 << 128))

    def has_cut_off_pods(self, server: str, name: str) -> bool:
        """Asks from the networks of a few. One answer is enough: a policy may keep the others in."""
        namespaces = sorted(Path(layout.NETWORK_NAMESPACES).glob("cni-*"))[:_PODS_TRIED]
        with ThreadPoolExecutor(_PODS_TRIED) as pool:
            answers = set(pool.map(lambda namespace: _resolves_in(namespace, server, name), namespaces))
        return answers - {None} == {False}

    def answers(self, pod: Pod, name: str) -> bool:
        """Asks one pod of CoreDNS, past its Service. One lost packet is not held against it."""
        return any(datagrams.resolves(pod.ip, name, pod.udp_port, seconds=0.75) for _ in range(2))

    def detour(self, detours: Routes, families: Sequence[int]) -> None:
        dns_rules.write(detours, families)

    def leave(self, address: str, pod: Pod) -> None:
        dns_rules.end_flows(address, pod)
