"""Drives the WireGuard device, which is the kernel's or else wireguard-go's. `wg` speaks to both."""

from __future__ import annotations

import contextlib
import socket
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..._core import ips, layout
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.network.tunnels import WirePeer
from ..remote import datagrams
from . import commands, greetings, kernel, netlink

_DEVICE = layout.WIREGUARD_DEVICE
# This unit is apart from the sync service, whose restart must not cut the traffic.
_UNIT = units.service(units.WIREGUARD)
_KEEPALIVE_SECONDS = 5
_DISCARD_PORT = 9


@dataclass(frozen=True)
class Device:
    key: str = ""
    port: int = 0
    peers: Mapping[str, WirePeer] = field(default_factory=dict)
    # This maps each peer's key to the time of its last handshake, or to 0.
    handshakes: Mapping[str, int] = field(default_factory=dict)


def _index() -> int:
    with contextlib.suppress(OSError):
        return socket.if_nametoindex(_DEVICE)
    return 0


def _make() -> None:
    if not commands.attempt("ip", "link", "add", _DEVICE, "type", "wireguard").returncode:
        return
    if commands.attempt("wireguard-go", "--version").returncode:
        raise KeelError("its kernel has no WireGuard, and the package wireguard-go is missing")
    properties = ("Restart=always", "StartLimitIntervalSec=0", "OOMScoreAdjust=-998", "NoNewPrivileges=yes", "Nice=-10")
    # Without default dependencies it lasts through a shutdown, while the pods end.
    options = [f"--property={each}" for each in (*properties, "DefaultDependencies=no", "LimitCORE=0")]
    commands.attempt("systemd-run", f"--unit={_UNIT}", "--collect", *options, "wireguard-go", "--foreground", _DEVICE)
    deadline = time.monotonic() + 10
    while commands.attempt("wg", "show", _DEVICE, "listen-port").returncode:
        if time.monotonic() > deadline:
            raise KeelError(f"wireguard-go has not made {_DEVICE}; `journalctl -u {_UNIT}` tells why")
        time.sleep(0.05)


def take_down() -> None:
    if _index():
        commands.attempt("systemctl", "stop", _UNIT)
        commands.attempt("ip", "link", "del", _DEVICE)


class WireGuard:
    take_down = staticmethod(take_down)
    greet = staticmethod(greetings.exchange)

    def identity(self) -> int:
        """This changes when the device is made anew. It is 0 while there is none, or while it is down."""
        return 0 if netlink.is_down(_DEVICE) else _index()

    def bring_up(self, ip: str, own_ranges: Sequence[str], pod_ranges: Sequence[str]) -> None:
        """The route is for all pods. While a node uses VXLAN, it has narrower ones for that."""
        if commands.attempt("wg", "--version").returncode:
            raise KeelError("the package wireguard-tools is missing")
        if not _index():
            _make()
        kernel.loosen_path_filter(_DEVICE)
        gateways = [each.partition("/")[0] for each in own_ranges]
        stale = [each for each in netlink.addresses() if each.device == _DEVICE and each.ip not in gateways]
        mtu = netlink.carrier_mtu(ip) - layout.WIREGUARD_OVERHEAD[ips.family(ip)]
        lines = [f"link set {_DEVICE} mtu {mtu} up"]
        lines += [f"address del {each.ip}/{each.prefix} dev {_DEVICE}" for each in stale]
        lines += [f"address replace {each} dev {_DEVICE}{' nodad' * (ips.family(each) == 6)}" for each in gateways]
        lines += [f"route replace {each} dev {_DEVICE}" for each in pod_ranges]
        commands.run("ip", "-batch", "-", stdin="".join(f"{line}\n" for line in lines))

    def is_routed(self, pod_ranges: Collection[str]) -> bool:
        return set(pod_ranges) <= {each.destination for each in netlink.routes() if each.device == _DEVICE}

    def show(self) -> Device:
        own, *rows = (line.split("\t") for line in commands.run("wg", "show", _DEVICE, "dump").splitlines())
        peers = {row[0]: WirePeer(row[2], frozenset(row[3].split(",")) - {"(none)"}, row[7] != "off") for row in rows}
        return Device(own[1].replace("(none)", ""), int(own[2]), peers, {row[0]: int(row[4]) for row in rows})

    def set_key(self, private_key: str) -> None:
        commands.run("wg", "set", _DEVICE, "private-key", "/dev/stdin", stdin=private_key)

    def set_port(self, port: int) -> None:
        if commands.attempt("wg", "set", _DEVICE, "listen-port", str(port)).returncode:
            raise KeelError(f"port {port}/udp is taken; stop what has it, or set keel_wireguard_port")

    def set_peers(self, changed: Mapping[str, WirePeer], removed: Collection[str]) -> None:
        words = [word for key in removed for word in ("peer", key, "remove")]
        for key, peer in changed.items():
            words += ["peer", key, "endpoint", peer.endpoint, "allowed-ips", ",".join(sorted(peer.ranges))]
            words += ["persistent-keepalive", str(_KEEPALIVE_SECONDS) if peer.keeps_alive else "off"]
        commands.run("wg", "set", _DEVICE, *words)

    def nudge(self, addresses: Iterable[str]) -> None:
        """Starts a handshake with the peer of each address, which would go on using its old session for 15 s."""
        for address in addresses:
            with (
                contextlib.suppress(OSError),
                socket.socket(datagrams.socket_family(address), socket.SOCK_DGRAM) as out,
            ):
                out.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, _DEVICE.encode())
                out.sendto(b"", (address, _DISCARD_PORT))
