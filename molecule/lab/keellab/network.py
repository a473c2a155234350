"""The hub: a network namespace with the bridge, kept alive by the lab's HTTP server."""

import contextlib
import functools
import os
import socket
from collections.abc import Sequence
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .layout import ENTRY_POINT, GATEWAY, GATEWAY_6, MIRROR, MIRROR_PORT, STATE
from .system import Daemon, LabError, call, wait_until

HUB = Daemon(STATE / "hub")
_READY = STATE / "hub.ready"

# Frames between two hosts pass the forward hook. Those to and from the controller do not.
_PARTITION_RULES = """
table bridge lab {
    set cut { type ifname; }
    chain forward {
        type filter hook forward priority 0;
        iifname @cut drop
        oifname @cut drop
    }
}
"""
_HUB_SYSCTLS = {
    "ipv4/ip_forward": "0",
    "ipv4/icmp_ratelimit": "0",  # nothing serves DNS here, and every query should learn that at once
    "ipv6/conf/all/forwarding": "0",
    # This forwards nothing. Without it, hosts would learn that the hub is no router, and drop its advertised routes.
    "ipv6/conf/lab/forwarding": "1",
    "ipv6/icmp/ratelimit": "0",
    "bridge/bridge-nf-call-iptables": "0",
    "bridge/bridge-nf-call-ip6tables": "0",
}


class _Server(ThreadingHTTPServer):
    """In a new namespace, such a socket takes both families."""

    address_family = socket.AF_INET6


def is_up() -> bool:
    return HUB.pid() is not None and _READY.exists()


def start() -> None:
    MIRROR.mkdir()
    HUB.start(["unshare", "--net", ENTRY_POINT, "_hub"])
    wait_until(lambda: _READY.exists() or HUB.pid() is None, 30)
    if not is_up():
        raise LabError(f"the lab's network did not start:\n{HUB.last_words()}")


def require_own_namespace(kind: str) -> None:
    if os.readlink(f"/proc/self/ns/{kind}") == os.readlink(f"/proc/{os.getppid()}/ns/{kind}"):
        raise LabError("this command is internal. Use `lab up`.")


def serve() -> None:
    """The hub's own process."""
    require_own_namespace("net")
    _ip(
        "link set lo up",
        f"link add lab address {_mac(1)} type bridge mcast_snooping 0",
        f"address add {GATEWAY}/24 dev lab",
        f"address add {GATEWAY_6}/64 dev lab nodad",
        "link set lab up",
    )
    for key, value in _HUB_SYSCTLS.items():
        if (path := Path("/proc/sys/net", key)).exists():
            path.write_text(value)
    call("nft", "-f", "-", stdin=_PARTITION_RULES)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=str(MIRROR))
    with _Server(("::", MIRROR_PORT), handler) as server:
        _READY.touch()
        server.serve_forever()


def enter() -> list[str]:
    """The prefix that runs a command in the hub."""
    if not is_up():
        raise LabError("the lab is not up. Start it with `lab up HOST...`.")
    return ["nsenter", f"--net=/proc/{HUB.pid()}/ns/net"]


def plug(number: int, networks: Sequence[tuple[str, int, str]]) -> None:
    """Connect the caller's new network namespace to the bridge."""
    unplug(number)
    port = _port(number)
    pair = f"link add {port} type veth peer name eth0 address {_mac(number)} netns {os.getpid()}"
    call(*enter(), "ip", "-batch", "-", stdin=f"{pair}\nlink set {port} master lab up\n")
    _ip(
        "link set lo up",
        "link set eth0 up",
        *(f"address add {ip}/{prefix} dev eth0{' nodad' if ':' in ip else ''}" for ip, prefix, _ in networks),
        *(f"route add default via {gateway}" for _, _, gateway in networks),
    )


def plug_tap(number: int) -> tuple[str, str]:
    """For a virtual machine, from within the hub. Returns its port and its MAC address."""
    unplug(number)
    _ip(f"tuntap add {_port(number)} mode tap", f"link set {_port(number)} master lab up")
    return _port(number), _mac(number)


def unplug(number: int) -> None:
    """The kernel takes its time over a dead namespace, which would answer for its addresses meanwhile."""
    try:
        call(*enter(), "ip", "link", "delete", _port(number))
    except LabError:
        if f" {_port(number)}@" in call(*enter(), "ip", "link"):
            raise
    _flush_neighbours(enter(), "dev", "lab")


def set_cut(number: int, *, cut: bool) -> None:
    element = f'element bridge lab cut {{ "{_port(number)}" }}\n'
    # Adding first makes the deletion succeed for a host that was not cut.
    call(*enter(), "nft", "-f", "-", stdin=f"add {element}" + ("" if cut else f"delete {element}"))


def forget_unanswered(pid: int) -> None:
    """An ARP query that a partition swallowed would fail the first connection after it."""
    _flush_neighbours(["nsenter", f"--net=/proc/{pid}/ns/net"], "nud", "incomplete")


def _flush_neighbours(prefix: list[str], *selector: str) -> None:
    """A flush fails if one of its entries goes meanwhile, as when several hosts boot at once."""
    for _ in range(10):
        with contextlib.suppress(LabError):
            call(*prefix, "ip", "neighbour", "flush", *selector)
            return
    call(*prefix, "ip", "neighbour", "flush", *selector)


def _ip(*commands: str) -> None:
    call("ip", "-batch", "-", stdin="\n".join(commands) + "\n")


def _port(number: int) -> str:
    return f"host{number}"


def _mac(number: int) -> str:
    # The same at every boot, so that the neighbours' ARP caches stay right.
    return f"02:00:00:00:77:{number:02x}"
