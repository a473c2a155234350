"""The built-in pod network on this host: a bridge for its pods, and VXLAN to the others'."""

from __future__ import annotations

import array
import fcntl
import ipaddress
import json
import socket
import struct
from collections.abc import Collection, Mapping
from pathlib import Path

from ..._core import layout
from ..._core.model.settings import ClusterSettings
from . import commands, files, forwarding, kernel, system
from .disk import Disk

_DEVICE = layout.VXLAN_DEVICE
_OVERHEAD = 50
_TABLE = "kubekeel"
_IFF_UP = 1
_SIOCETHTOOL, _ETHTOOL_STXCSUM = 0x8946, 0x17
# Under /run, so that addresses which a power cut left taken are free again.
LEASES = "/run/kubekeel-ipam"
# Marks our route to the Services.
_ROUTE_PROTOCOL = "107"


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
        "ipam": {"type": "host-local", "ranges": [[{"subnet": cidr}]], "dataDir": LEASES},
    }
    plugins = [bridge, {"type": "portmap", "capabilities": {"portMappings": True}}]
    # Ubuntu 22.04's plugins, and those that an earlier installer may have left, know no later version.
    return json.dumps({"cniVersion": "0.4.0", "name": "kubekeel", "plugins": plugins}, indent=2) + "\n"


def _masquerade(shared: ClusterSettings) -> str:
    pods = ", ".join(shared.pod_cidr)
    return (
        f"add table ip {_TABLE}\nflush table ip {_TABLE}\n"
        f"add chain ip {_TABLE} outbound {{ type nat hook postrouting priority 110; }}\n"
        f"add rule ip {_TABLE} outbound ip saddr {{ {pods} }} ip daddr != {{ {pods} }} masquerade fully-random\n"
    )


def _is_down(device: str) -> bool:
    flags = Disk().read(f"/sys/class/net/{device}/flags")
    return bool(flags) and not int(flags, 16) & _IFF_UP


def device_fault() -> str:
    """The bridge comes with the first pod."""
    if not Path("/sys/class/net", _DEVICE).exists():
        return f"the device {_DEVICE} is missing"
    down = [f"the device {device} is down" for device in (_DEVICE, layout.BRIDGE_DEVICE) if _is_down(device)]
    return down[0] if down else "" if Disk().exists(layout.CNI_CONFIG) else f"{layout.CNI_CONFIG} is missing"


def masquerades() -> bool:
    return "masquerade" in commands.attempt("nft", "list", "table", "ip", _TABLE).stdout


def _turn_checksum_offload_off() -> None:
    """Some network cards, VMware's among them, send the inner packets with a wrong checksum."""
    command = array.array("I", (_ETHTOOL_STXCSUM, 0))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as channel:
        fcntl.ioctl(channel, _SIOCETHTOOL, struct.pack("16sP16x", _DEVICE.encode(), command.buffer_info()[0]))


def route_services(ip: str, shared: ClusterSettings) -> None:
    """Without a default route, the host refuses a packet for a Service before kube-proxy's rules can turn it."""
    way = ("dev", system.System().device_of(ip), "src", ip, "proto", _ROUTE_PROTOCOL)
    for cidr in shared.service_cidr:
        commands.run("ip", "route", "replace", cidr, *way)


def bring_up(ip: str, cidr: str, shared: ClusterSettings) -> None:
    carrier = system.System().device_of(ip)
    mtu = json.loads(commands.run("ip", "-json", "link", "show", "dev", carrier))[0]["mtu"] - _OVERHEAD
    shown = commands.attempt("ip", "-details", "link", "show", "dev", _DEVICE).stdout
    if _mac(ip) not in shown or f" dstport {shared.vxlan_port} " not in shown:
        # One that was made for an earlier address of this node, or another port, reaches nobody.
        commands.attempt("ip", "link", "del", _DEVICE)
        vxlan = f"type vxlan id 1 local {ip} dstport {shared.vxlan_port} nolearning"
        commands.run("ip", *f"link add {_DEVICE} address {_mac(ip)} mtu {mtu} {vxlan}".split())
    _turn_checksum_offload_off()
    commands.run("ip", "address", "replace", f"{_gateway(cidr)}/32", "dev", _DEVICE)
    for link in json.loads(commands.run("ip", "-4", "-json", "address", "show", "dev", _DEVICE)):
        for old in (each["local"] for each in link["addr_info"] if each["local"] != _gateway(cidr)):
            commands.run("ip", "address", "del", f"{old}/32", "dev", _DEVICE)
    commands.run("ip", "link", "set", _DEVICE, "up")
    commands.attempt("ip", "link", "set", layout.BRIDGE_DEVICE, "up")
    commands.run("nft", "-f", "-", stdin=_masquerade(shared))
    written = Disk().read(layout.CNI_CONFIG)
    if written != _cni_config(cidr, mtu):
        files.write(Disk(), layout.CNI_CONFIG, _cni_config(cidr, mtu))
    if written and json.dumps(cidr) not in written:
        # A Node that was made anew has another range, and nothing reaches the old one. Kubelet starts the pods again.
        commands.attempt("systemctl", "kill", "--signal=KILL", "kubepods.slice")


def neighbours() -> dict[str, str]:
    """For each other node: its address on the pod network, and the host's own."""
    rows = (line.split() for line in Disk().read("/proc/net/arp").splitlines()[1:])
    return {
        row[0]: str(ipaddress.ip_address(bytes.fromhex(row[3].replace(":", ""))[2:]))
        for row in rows
        if row[5] == _DEVICE
    }


def routed() -> set[str]:
    return {route.destination for route in system.all_routes() if route.device == _DEVICE}


def unreached(cidrs: Collection[str]) -> set[str]:
    """Those of the pod ranges that lack their route or its neighbour."""
    routes, gateways = routed(), neighbours()
    return {cidr for cidr in cidrs if cidr not in routes or _gateway(cidr) not in gateways}


def route(added: Mapping[str, str], removed: set[str]) -> None:
    """`added` gives the node address for each pod range."""
    lines = [f"route del {cidr} dev {_DEVICE}" for cidr in sorted(removed)]
    lines += [f"neigh del {gateway} dev {_DEVICE}" for gateway in set(map(_gateway, removed)) & set(neighbours())]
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
    commands.attempt("ip", "route", "flush", "proto", _ROUTE_PROTOCOL)
    forwarding.remove_rules()
    kernel.forget_switches()
    files.remove(Disk(), layout.CNI_CONFIG, LEASES)
