"""These rules send look-ups to chosen CoreDNS pods before kube-proxy's rules see them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._core import ips
from ..._core.network.tables import IN_NFT
from ..._core.rules.dns_detours import PORT, Pod, Routes
from . import commands

TABLE = "kubekeel-dns"
# The rules lapse unless they are written again, so a sync service that has stopped leaves none that could go stale.
LIFE_SECONDS = 45


def _turns(ip: str, address: str, pods: Sequence[Pod]) -> Iterator[str]:
    """Each rule takes its share of what the earlier ones have left."""
    for index, pod in enumerate(pods):
        share = f"numgen random mod {len(pods) - index} 0" if pods[index + 1 :] else ""
        for protocol, port in (("udp", pod.udp_port), ("tcp", pod.tcp_port)):
            if port:
                yield f"{ip} daddr {address} {protocol} dport {PORT} {share} dnat to {ips.bracketed(pod.ip)}:{port}"


def _table(family: int, detours: Routes) -> str:
    ip = IN_NFT[family]
    turns = "\n".join(rule for address, pods in detours.items() for rule in _turns(ip, address, pods))
    addresses = ", ".join(f"{address} timeout {LIFE_SECONDS}s" for address in detours)
    hooks = "\n".join(
        f"chain {hook} {{ type nat hook {hook} priority -110; {ip} daddr @detoured jump turn; }}"
        for hook in ("prerouting", "output")
    )
    # The answer to the host's own look-up must come back over the pod network, and a pod's to itself by the host.
    pods = sorted({pod.ip for each in detours.values() for pod in each})
    senders = ("fib saddr type local", *(f"{ip} saddr {pod} {ip} daddr {pod}" for pod in pods))
    masked = "\n".join(f"ct original {ip} daddr @detoured {each} masquerade fully-random" for each in senders)
    return f"""table {ip} {TABLE} {{
set detoured {{ type ipv{family}_addr; flags timeout; elements = {{ {addresses} }}; }}
chain turn {{
{turns}
}}
{hooks}
chain postrouting {{
type nat hook postrouting priority 90
{masked}
}}
}}
"""


def write(detours: Routes, families: Sequence[int]) -> None:
    """Replaces the earlier rules in one transaction."""
    script = ""
    for family in families:
        name = f"{IN_NFT[family]} {TABLE}"
        wanted = {address: pods for address, pods in detours.items() if ips.family(address) == family}
        script += f"add table {name}\ndelete table {name}\n{_table(family, wanted) if wanted else ''}"
    commands.run("nft", "-f", "-", stdin=script)


def end_flows(address: str, pod: Pod) -> None:
    """A client that keeps its source port would otherwise stay with that pod."""
    flows = ("--proto", "udp", "--orig-dst", address, "--reply-src", pod.ip)
    commands.attempt("conntrack", "--delete", "--family", f"ipv{ips.family(address)}", *flows)
