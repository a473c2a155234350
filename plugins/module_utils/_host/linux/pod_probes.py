from __future__ import annotations

import ctypes
import ipaddress
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..._core import ips, layout
from ..._core.rules.dns_detours import Pod
from ..remote import datagrams
from . import dns_rules, forwarding, kernel, kube_proxy, netlink, pod_network

_CLONE_NEWNET = 0x40000000
_PODS_TRIED = 5


def _resolves_in(namespace: Path, server: str, name: str) -> bool | None:
    """Moves the calling thread into the namespace for good. None means that the pod has ended or has no network."""
    try:
        with namespace.open() as handle:
            has_entered = ctypes.CDLL(None).setns(handle.fileno(), _CLONE_NEWNET) == 0
    except FileNotFoundError:
        return None
    if not (has_entered and netlink.source_towards(server)):
        return None
    return any(datagrams.resolves(server, name) for _ in range(3))


class PodProbes:
    switched_off = staticmethod(kernel.switched_off)
    set_switches = staticmethod(kernel.set_switches)
    bring_up = staticmethod(pod_network.bring_up)
    device_fault = staticmethod(pod_network.device_fault)
    lacks_addresses = staticmethod(pod_network.lacks_addresses)
    masquerades = staticmethod(pod_network.masquerades)
    route = staticmethod(pod_network.route)
    routed = staticmethod(pod_network.routed)
    unreached = staticmethod(pod_network.unreached)
    route_services = staticmethod(pod_network.route_services)
    sandboxes_outside = staticmethod(pod_network.sandboxes_outside)
    rules_generation = staticmethod(forwarding.generation)
    dropping = staticmethod(forwarding.dropping)
    let_through = staticmethod(forwarding.let_through)
    proxy_has_lost_its_rules = staticmethod(kube_proxy.has_lost_its_rules)
    drop_emptied_proxy_chains = staticmethod(kube_proxy.drop_emptied_chains)
    detour = staticmethod(dns_rules.write)
    leave = staticmethod(dns_rules.end_flows)

    def next_nodes(self, family: int) -> list[tuple[str, str]]:
        """Returns (pod-network address, host address) pairs, in a ring that starts after this node."""
        start = int(ipaddress.ip_address(ips.of_family(pod_network.own_addresses(), family) or 0))
        found = [each for each in pod_network.neighbours().items() if each[1] and ips.family(each[0]) == family]
        return sorted(found, key=lambda each: (int(ipaddress.ip_address(each[0])) - start) % (1 << 128))

    def has_cut_off_pods(self, server: str, name: str) -> bool:
        """Asks from the networks of a few pods. One answer is enough: a policy may keep the others in."""
        namespaces = sorted(Path(layout.NETWORK_NAMESPACES).glob("cni-*"))[:_PODS_TRIED]
        with ThreadPoolExecutor(_PODS_TRIED) as pool:
            answers = set(pool.map(lambda namespace: _resolves_in(namespace, server, name), namespaces))
        return answers - {None} == {False}

    def answers(self, pod: Pod, name: str) -> bool:
        """Asks one pod of CoreDNS, past its Service. One lost packet is not held against it."""
        return any(datagrams.resolves(pod.ip, name, pod.udp_port, seconds=0.75) for _ in range(2))
