"""The built-in pod network on this host: a bridge for its pods, and VXLAN to the others'."""

from __future__ import annotations

import ipaddress
import json
from collections.abc import Mapping
from pathlib import Path

from ..._core import layout
from ..._core.model.settings import ClusterSettings
from . import commands, files
from .disk import Disk
from .system import System

_DEVICE = layout.VXLAN_DEVICE
_OVERHEAD = 50
_TABLE = "kubekeel"
_MODULES = ("overlay", "br_netfilter", "vxlan", "nf_conntrack")
_SWITCHES = ("ipv4/ip_forward", "bridge/bridge-nf-call-iptables")


def prepare_kernel() -> None:
    for module in _MODULES:
        # It may be built in, or belong to a container's host.
        commands.attempt("modprobe", module)
    for switch in _SWITCHES:
        path = Path("/proc/sys/net", switch)
        if path.exists() and Disk().read(path).strip() != "1":
            path.write_text("1")


def _mac(ip: str) -> str:
    """Derived from the node's address, so that nodes need to tell each other nothing more."""
    return ":".join(f"{byte:02x}" for byte in b"\x0a\x6b" + ipaddress.ip_address(ip).packed)


def _gateway(cidr: str) -> str:
    return cidr.partition("/")[0]


def _cni_config(cidr: str, mtu: int) -> str:
    bridge = {
        "type": "bridge",
        "bridge": layout.BRIDGE_DEVICE,
        "mtu": mtu,
        "isDefaultGateway": True,
        "forceAddress": True,
        "hairpinMode": True,
        # Under /run, so that addresses which a power cut left taken are free again.
        "ipam": {"type": "host-local", "ranges": [[{"subnet": cidr}]], "dataDir": "/run/kubekeel-ipam"},
    }
    plugins = [bridge, {"type": "portmap", "capabilities": {"portMappings": True}}]
    return json.dumps({"cniVersion": "1.0.0", "name": "kubekeel", "plugins": plugins}, indent=2) + "\n"


def _masquerade(shared: ClusterSettings) -> str:
    pods = ", ".join(shared.pod_cidr)
    return (
        f"add table ip {_TABLE}\nflush table ip {_TABLE}\n"
        f"add chain ip {_TABLE} outbound {{ type nat hook postrouting priority 110; }}\n"
        f"add rule ip {_TABLE} outbound ip saddr {{ {pods} }} ip daddr != {{ {pods} }} masquerade fully-random\n"
    )


def is_up() -> bool:
    return (
        Path("/sys/class/net", _DEVICE).exists()
        and not commands.attempt("nft", "list", "table", "ip", _TABLE).returncode
    )


def bring_up(ip: str, cidr: str, shared: ClusterSettings) -> None:
    carrier = System().device_of(ip)
    mtu = json.loads(commands.run("ip", "-json", "link", "show", "dev", carrier))[0]["mtu"] - _OVERHEAD
    if _mac(ip) not in commands.attempt("ip", "link", "show", "dev", _DEVICE).stdout:
        # One that was made for an earlier address of this node reaches nobody.
        commands.attempt("ip", "link", "del", _DEVICE)
        vxlan = f"type vxlan id 1 local {ip} dstport {layout.VXLAN_PORT} nolearning"
        commands.run("ip", *f"link add {_DEVICE} address {_mac(ip)} mtu {mtu} {vxlan}".split())
    commands.run("ip", "address", "replace", f"{_gateway(cidr)}/32", "dev", _DEVICE)
    for link in json.loads(commands.run("ip", "-4", "-json", "address", "show", "dev", _DEVICE)):
        for old in (each["local"] for each in link["addr_info"] if each["local"] != _gateway(cidr)):
            commands.run("ip", "address", "del", f"{old}/32", "dev", _DEVICE)
    commands.run("ip", "link", "set", _DEVICE, "up")
    commands.run("nft", "-f", "-", stdin=_masquerade(shared))
    written = Disk().read(layout.CNI_CONFIG)
    if written != _cni_config(cidr, mtu):
        files.write(Disk(), layout.CNI_CONFIG, _cni_config(cidr, mtu))
    if written and json.dumps(cidr) not in written:
        # A Node that was made anew has another range, and nothing reaches the old one. Kubelet starts the pods again.
        commands.attempt("systemctl", "kill", "--signal=KILL", "kubepods.slice")


def routed() -> set[str]:
    return {route["dst"] for route in json.loads(commands.run("ip", "-4", "-json", "route", "show", "dev", _DEVICE))}


def route(added: Mapping[str, str], removed: set[str]) -> None:
    """`added` gives the node address for each pod range."""
    lines = [f"route del {cidr} dev {_DEVICE}" for cidr in sorted(removed)]
    for cidr, ip in added.items():
        lines.append(f"neigh replace {_gateway(cidr)} lladdr {_mac(ip)} dev {_DEVICE} nud permanent")
        lines.append(f"route replace {cidr} via {_gateway(cidr)} dev {_DEVICE} onlink")
    if added:
        entries = "".join(f"fdb replace {_mac(ip)} dev {_DEVICE} dst {ip} self permanent\n" for ip in added.values())
        commands.run("bridge", "-batch", "-", stdin=entries)
    if lines:
        commands.run("ip", "-force", "-batch", "-", stdin="\n".join(lines) + "\n")


def tear_down() -> None:
    for device in (_DEVICE, layout.BRIDGE_DEVICE):
        commands.attempt("ip", "link", "del", device)
    for family, table in (("ip", _TABLE), ("ip", "kube-proxy"), ("ip6", "kube-proxy")):
        commands.attempt("nft", "delete", "table", family, table)
    files.remove(Disk(), layout.CNI_CONFIG, "/run/kubekeel-ipam")
