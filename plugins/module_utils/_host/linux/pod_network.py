"""The built-in pod network bridges this host's pods. It reaches the others by VXLAN, or by WireGuard."""

from __future__ import annotations

import array
import fcntl
import inspect
import ipaddress
import json
import socket
import struct
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..._core import ips, layout
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import Peer
from ..._core.network import guard
from ..._core.network.tables import IN_NFT
from . import cni_plugin, commands, dns_rules, files, forwarding, kernel, netlink, nft, sandboxes, system, wireguard
from .disk import Disk

_DEVICE = layout.VXLAN_DEVICE
_PLUGIN = f"{layout.CNI_PLUGINS}/kubekeel"
_SIOCETHTOOL, _ETHTOOL_STXCSUM = 0x8946, 0x17
# This number marks our route to the Services.
_ROUTE_PROTOCOL = "107"


def _gateway(cidr: str) -> str:
    return cidr.partition("/")[0]


def _cni_config(cidrs: Sequence[str], mtu: int) -> str:
    ranges = [[{"subnet": cidr}] for cidr in cidrs]
    bridge = {
        "type": Path(_PLUGIN).name,
        "bridge": layout.BRIDGE_DEVICE,
        "mtu": mtu,
        "isDefaultGateway": True,
        "forceAddress": True,
        "hairpinMode": True,
        "ipam": {"type": "host-local", "ranges": ranges, "dataDir": sandboxes.LEASES},
    }
    plugins = [bridge, {"type": "portmap", "capabilities": {"portMappings": True}}]
    # Ubuntu 22.04's plugins, and those that an earlier installer may have left, know no later version.
    return json.dumps({"cniVersion": "0.4.0", "name": "kubekeel", "plugins": plugins}, indent=2) + "\n"


def _plugin() -> str:
    """Without `site` and the package's imports, Python starts in a few milliseconds."""
    return f"#!{layout.PYTHON} -IS\n{inspect.getsource(cni_plugin)}"


def pod_mtu() -> int:
    """Returns the MTU that new pods get."""
    return int(json.loads(Disk().read(layout.CNI_CONFIG))["plugins"][0]["mtu"])


def _bridge_addresses() -> set[str]:
    return {f"{each.ip}/{each.prefix}" for each in netlink.addresses() if each.device == layout.BRIDGE_DEVICE}


def _bridge_lacks_address() -> bool:
    """The tunnel has the first address of each of the node's ranges, and the bridge the next."""
    present = {ipaddress.ip_interface(each).ip for each in _bridge_addresses()}
    return not {ipaddress.ip_address(each) + 1 for each in own_addresses()} <= present


def device_fault() -> str:
    if missing := [each for each in (_DEVICE, layout.BRIDGE_DEVICE) if not Path("/sys/class/net", each).exists()]:
        return f"the device {missing[0]} is missing"
    if down := [each for each in (_DEVICE, layout.BRIDGE_DEVICE) if netlink.is_down(each)]:
        return f"the device {down[0]} is down"
    if Disk().glob(f"/sys/class/net/{layout.BRIDGE_DEVICE}/brif", "*") and _bridge_lacks_address():
        return f"the device {layout.BRIDGE_DEVICE} has lost the address of the pods' gateway"
    lost = [path for path in (layout.CNI_CONFIG, _PLUGIN) if not Disk().read(path).endswith(("}\n", "main()\n"))]
    return f"{lost[0]} is missing or damaged" if lost else ""


def masquerades(families: Collection[int]) -> bool:
    chains = (nft.statements("chain", IN_NFT[each], guard.NAME, "outbound") for each in families)
    return all(any("masquerade" in statement for statement in chain) for chain in chains)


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
    if ips.mac(ip) not in shown or f" dstport {port} " not in shown:
        # A device made for an earlier address of this node, or another port, reaches nobody.
        commands.attempt("ip", "link", "del", _DEVICE)
        vxlan = f"type vxlan id 1 local {ip} dstport {port} nolearning"
        commands.run("ip", *f"link add {_DEVICE} address {ips.mac(ip)} mtu {mtu} {vxlan}".split())
    _turn_checksum_offload_off()


def _make_bridge(ip: str) -> None:
    """The bridge shows its packets to our rules even if the host's switch for that is turned off.

    It keeps one MAC address, where the kernel would take that of any pod.
    """
    commands.attempt("ip", "link", "add", layout.BRIDGE_DEVICE, "address", f"02{ips.mac(ip)[2:]}", "type", "bridge")
    filtering = ("nf_call_iptables", "1", "nf_call_ip6tables", "1")
    commands.run("ip", "link", "set", layout.BRIDGE_DEVICE, "up", "type", "bridge", *filtering)


def bring_up(ip: str, cidrs: Sequence[str], shared: ClusterSettings, *, encrypted: bool) -> None:
    """`cidrs` are this node's pod ranges. Pods whose traffic is `encrypted` get a smaller MTU."""
    carrier, family, gateways = netlink.carrier_mtu(ip), ips.family(ip), list(map(_gateway, cidrs))
    _make_device(ip, shared.vxlan_port, carrier - layout.VXLAN_OVERHEAD[family])
    kernel.loosen_path_filter(_DEVICE)
    commands.run("ip", "link", "set", _DEVICE, "up")
    for gateway in gateways:
        commands.run("ip", "address", "replace", gateway, "dev", _DEVICE, *(["nodad"] * (ips.family(gateway) == 6)))
    for old in set(own_addresses()) - set(gateways):
        commands.run("ip", "address", "del", str(ipaddress.ip_network(old)), "dev", _DEVICE)
    _make_bridge(ip)
    _address_bridge(cidrs)
    mtu = carrier - (layout.WIREGUARD_OVERHEAD if encrypted else layout.VXLAN_OVERHEAD)[family]
    for path, text, mode in ((_PLUGIN, _plugin(), 0o700), (layout.CNI_CONFIG, _cni_config(cidrs, mtu), 0o600)):
        if Disk().read(path) != text:
            files.write(Disk(), path, text, mode)


def sandboxes_outside(cidrs: Collection[str]) -> dict[str, str]:
    """Maps the id of each sandbox with an address outside `cidrs` to that address."""
    ranges, leases = list(map(ipaddress.ip_network, cidrs)), sandboxes.leases().items()
    return {sandbox: ip for ip, sandbox in leases if not any(ipaddress.ip_address(ip) in each for each in ranges)}


def end_flows(addresses: Collection[str]) -> None:
    """A new pod must not get in on a connection of the last one with its address."""
    for address in addresses:
        for side in ("--orig-src", "--reply-src"):
            commands.attempt("conntrack", "--delete", "--family", f"ipv{ips.family(address)}", side, address)


def _address_bridge(cidrs: Sequence[str]) -> None:
    """The plugin would give a lost address back only with the next pod."""
    wanted = {f"{ips.nth(cidr, 1)}/{cidr.partition('/')[2]}": ips.family(cidr) for cidr in cidrs}
    for old in _bridge_addresses() - set(wanted):
        commands.attempt("ip", "address", "del", old, "dev", layout.BRIDGE_DEVICE)
    for address, family in wanted.items():
        commands.attempt("ip", "address", "replace", address, "dev", layout.BRIDGE_DEVICE, *(["nodad"] * (family == 6)))


def neighbours() -> dict[str, str]:
    """Maps other nodes' pod-network addresses to their hosts', or to "" where no tunnel leads there."""
    hosts = {mac: ip for ip, mac in netlink.neighbours(_DEVICE, socket.AF_BRIDGE)}
    return {gateway: hosts.get(mac, "") for gateway, mac in netlink.neighbours(_DEVICE, socket.AF_UNSPEC)}


def _routed() -> set[str]:
    return {route.destination for route in netlink.routes() if route.device == _DEVICE and route.gateway}


def _route_changes(wanted: Mapping[str, str], plain: bool) -> tuple[list[str], list[str]]:
    """Returns the lines for `bridge`, and those for `ip`. The neighbours are there with either tunnel."""
    gateways, routes, used = neighbours(), _routed(), set(wanted if plain else ())
    added = {_gateway(cidr): ip for cidr, ip in wanted.items() if gateways.get(_gateway(cidr)) != ip}
    lines = [f"route del {cidr} dev {_DEVICE}" for cidr in sorted(routes - used)]
    lines += [f"neigh del {gateway} dev {_DEVICE}" for gateway in set(gateways) - set(map(_gateway, wanted))]
    lines += [f"neigh replace {each} lladdr {ips.mac(ip)} dev {_DEVICE} nud permanent" for each, ip in added.items()]
    lines += [f"route replace {cidr} via {_gateway(cidr)} dev {_DEVICE} onlink" for cidr in sorted(used - routes)]
    gone = {mac for _, mac in netlink.neighbours(_DEVICE, socket.AF_BRIDGE)} - set(map(ips.mac, wanted.values()))
    entries = [f"fdb del {mac} dev {_DEVICE} self" for mac in sorted(gone)]
    entries += [f"fdb replace {ips.mac(ip)} dev {_DEVICE} dst {ip} self permanent" for ip in set(added.values())]
    return entries, lines


def is_routed(wanted: Mapping[str, str], *, plain: bool) -> bool:
    return not any(_route_changes(wanted, plain))


def route(wanted: Mapping[str, str], *, plain: bool) -> None:
    """`wanted` gives the node address for each pod range. Without `plain`, WireGuard's wider route takes them."""
    for program, lines in zip(("bridge", "ip"), _route_changes(wanted, plain)):
        if lines:
            commands.run(program, "-force", "-batch", "-", stdin="".join(f"{line}\n" for line in lines))


def tear_down() -> None:
    guarded = [family for family in IN_NFT if masquerades([family])]
    wireguard.take_down()
    for device in (_DEVICE, layout.BRIDGE_DEVICE):
        commands.attempt("ip", "link", "del", device)
    kernel.forget_switches(guarded)
    for family, in_nft in IN_NFT.items():
        for table in (guard.NAME, dns_rules.TABLE, "kube-proxy"):
            commands.attempt("nft", "delete", "table", in_nft, table)
        commands.attempt("ip", f"-{family}", "route", "flush", "proto", _ROUTE_PROTOCOL)
    commands.attempt("nft", "delete", "table", *guard.BRIDGE_TABLE.split())
    forwarding.remove_rules()
    files.remove(Disk(), layout.CNI_CONFIG, _PLUGIN, sandboxes.LEASES, cni_plugin.SOCKET)
