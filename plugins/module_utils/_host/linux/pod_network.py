"""The built-in pod network bridges this host's pods, and reaches the others by VXLAN."""

from __future__ import annotations

import array
import fcntl
import hashlib
import ipaddress
import json
import socket
import struct
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..._core import ips, layout, values
from ..._core.errors import KeelError
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import Peer
from . import commands, dns_rules, files, forwarding, kernel, netlink, nft, system
from .disk import Disk

_DEVICE = layout.VXLAN_DEVICE
_TABLE = "kubekeel"
_IFF_UP = 1
_SIOCETHTOOL, _ETHTOOL_STXCSUM = 0x8946, 0x17
# A boot empties /run, which frees addresses that a power cut left taken.
LEASES = "/run/kubekeel-ipam"
# This number marks our route to the Services.
_ROUTE_PROTOCOL = "107"


def _mac(ip: str) -> str:
    """The MAC follows from the address, so nodes need not exchange it."""
    packed = ipaddress.ip_address(ip).packed
    return (b"\x0a\x6b" + packed if ips.family(ip) == 4 else b"\x0e" + hashlib.sha256(packed).digest()[:5]).hex(":")


def _gateway(cidr: str) -> str:
    return cidr.partition("/")[0]


def _cni_config(cidrs: Sequence[str], mtu: int) -> str:
    bridge = {
        "type": "bridge",
        "bridge": layout.BRIDGE_DEVICE,
        "mtu": mtu,
        "isDefaultGateway": True,
        "forceAddress": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "ranges": [[{"subnet": cidr}] for cidr in cidrs], "dataDir": LEASES},
    }
    plugins = [bridge, {"type": "portmap", "capabilities": {"portMappings": True}}]
    # Ubuntu 22.04's plugins, and those that an earlier installer may have left, know no later version.
    return json.dumps({"cniVersion": "0.4.0", "name": "kubekeel", "plugins": plugins}, indent=2) + "\n"


def _masquerade(pods: str) -> str:
    ip = forwarding.IN_NFT[ips.family(pods)]
    # Neighbour discovery between pods is multicast, and passes here.
    inside = f"{pods}, ff00::/8, {ips.LINK_LOCAL_6}" if ips.family(pods) == 6 else pods
    return (
        f"add table {ip} {_TABLE}\nflush table {ip} {_TABLE}\n"
        f"add chain {ip} {_TABLE} outbound {{ type nat hook postrouting priority 110; }}\n"
        f"add rule {ip} {_TABLE} outbound {ip} saddr {pods} {ip} daddr != {{ {inside} }} masquerade fully-random\n"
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


def masquerades(families: Collection[int]) -> bool:
    tables = (nft.statements("table", forwarding.IN_NFT[each], _TABLE) for each in families)
    return all(any("masquerade" in statement for statement in table) for table in tables)


def own_addresses() -> list[str]:
    return [address.ip for address in netlink.addresses() if address.device == _DEVICE]


def lacks_addresses(cidrs: Collection[str]) -> bool:
    """A device that was down has lost its IPv6 addresses."""
    return set(own_addresses()) != set(map(_gateway, cidrs))


def _turn_checksum_offload_off() -> None:
    """Some network cards, VMware's among them, send the inner packets with a wrong checksum."""
    command = array.array("I", (_ETHTOOL_STXCSUM, 0))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as channel:
        fcntl.ioctl(channel, _SIOCETHTOOL, struct.pack("16sP16x", _DEVICE.encode(), command.buffer_info()[0]))


def route_services(node: Peer, cidr: str) -> bool:
    """Without a default route, the host refuses a packet for a Service before kube-proxy's rules can turn it.

    In a family that the host lacks, it sends from its address on the pod network. Returns False while it has none.
    """
    family = ips.family(cidr)
    ip = ips.of_family((*node.ips, *own_addresses()), family)
    if ip:
        device = system.System().device_of(ip) or _DEVICE
        commands.run("ip", "route", "replace", cidr, "dev", device, "src", ip, "proto", _ROUTE_PROTOCOL)
    return bool(ip)


def _make_device(ip: str, port: int, mtu: int) -> None:
    shown = commands.attempt("ip", "-details", "link", "show", "dev", _DEVICE).stdout
    if _mac(ip) not in shown or f" dstport {port} " not in shown:
        # A device made for an earlier address of this node, or another port, reaches nobody.
        commands.attempt("ip", "link", "del", _DEVICE)
        vxlan = f"type vxlan id 1 local {ip} dstport {port} nolearning"
        commands.run("ip", *f"link add {_DEVICE} address {_mac(ip)} mtu {mtu} {vxlan}".split())
    _turn_checksum_offload_off()


def bring_up(ip: str, cidrs: Sequence[str], shared: ClusterSettings) -> None:
    """`cidrs` are this node's pod ranges."""
    carrier = system.System().device_of(ip)
    if not carrier:
        raise KeelError(f"This host does not have its address {ip}.")
    mtu, gateways = netlink.mtu(carrier) - layout.VXLAN_OVERHEAD[ips.family(ip)], list(map(_gateway, cidrs))
    _make_device(ip, shared.vxlan_port, mtu)
    commands.run("ip", "link", "set", _DEVICE, "up")
    for gateway in gateways:
        commands.run("ip", "address", "replace", gateway, "dev", _DEVICE, *(["nodad"] * (ips.family(gateway) == 6)))
    for old in set(own_addresses()) - set(gateways):
        commands.run("ip", "address", "del", str(ipaddress.ip_network(old)), "dev", _DEVICE)
    commands.attempt("ip", "link", "set", layout.BRIDGE_DEVICE, "up")
    _restore_bridge_address(ips.of_family(cidrs, 6))
    commands.run("nft", "-f", "-", stdin="".join(map(_masquerade, shared.pod_cidr)))
    if Disk().read(layout.CNI_CONFIG) != _cni_config(cidrs, mtu):
        files.write(Disk(), layout.CNI_CONFIG, _cni_config(cidrs, mtu))


def sandboxes_outside(cidrs: Collection[str]) -> dict[str, str]:
    """Maps the id of each sandbox with an address outside `cidrs` to that address."""
    ranges = list(map(ipaddress.ip_network, cidrs))
    return {
        sandbox: lease.name
        for lease in Disk().glob(LEASES, "*/*")
        if values.is_address(lease.name) and not any(ipaddress.ip_address(lease.name) in each for each in ranges)
        for sandbox in Disk().read(lease).split()[:1]
    }


def _restore_bridge_address(cidr: str) -> None:
    """A bridge that was down has lost its IPv6 address, and the plugin gives it back only with the next pod."""
    if cidr:
        address = f"{ips.nth(cidr, 1)}/{cidr.partition('/')[2]}"
        commands.attempt("ip", "address", "replace", address, "dev", layout.BRIDGE_DEVICE, "nodad")


def neighbours() -> dict[str, str]:
    """Maps other nodes' pod-network addresses to their hosts', or to "" where no tunnel leads there."""
    hosts = {mac: ip for ip, mac in netlink.neighbours(_DEVICE, socket.AF_BRIDGE)}
    return {gateway: hosts.get(mac, "") for gateway, mac in netlink.neighbours(_DEVICE, socket.AF_UNSPEC)}


def routed() -> set[str]:
    return {route.destination for route in netlink.routes() if route.device == _DEVICE and route.gateway}


def unreached(cidrs: Collection[str]) -> set[str]:
    """Returns the pod ranges that lack their route or its neighbour."""
    routes, gateways = routed(), neighbours()
    return {cidr for cidr in cidrs if cidr not in routes or not gateways.get(_gateway(cidr))}


def route(added: Mapping[str, str], removed: set[str]) -> None:
    """`added` gives the node address for each pod range."""
    lines = [f"route del {cidr} dev {_DEVICE}" for cidr in sorted(removed)]
    lines += [f"neigh del {gateway} dev {_DEVICE}" for gateway in set(map(_gateway, removed)) & set(neighbours())]
    for cidr, ip in added.items():
        lines.append(f"neigh replace {_gateway(cidr)} lladdr {_mac(ip)} dev {_DEVICE} nud permanent")
        lines.append(f"route replace {cidr} via {_gateway(cidr)} dev {_DEVICE} onlink")
    if added:
        entries = "".join(f"fdb replace {_mac(ip)} dev {_DEVICE} dst {ip} self permanent\n" for ip in {*added.values()})
        commands.run("bridge", "-batch", "-", stdin=entries)
    if lines:
        commands.run("ip", "-force", "-batch", "-", stdin="\n".join(lines) + "\n")


def tear_down() -> None:
    for device in (_DEVICE, layout.BRIDGE_DEVICE):
        commands.attempt("ip", "link", "del", device)
    for family, in_nft in forwarding.IN_NFT.items():
        for table in (_TABLE, dns_rules.TABLE, "kube-proxy"):
            commands.attempt("nft", "delete", "table", in_nft, table)
        commands.attempt("ip", f"-{family}", "route", "flush", "proto", _ROUTE_PROTOCOL)
    forwarding.remove_rules()
    kernel.forget_switches()
    files.remove(Disk(), layout.CNI_CONFIG, LEASES)
