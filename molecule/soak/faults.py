"""The faults of a host. Each is a context that makes it ready, and gives the means to strike and to mend."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import lab, wait_for

from . import kinds
from .operations import Operator
from .schedule import SERVERS, Blow

_DATA, _SMALL = "/var/lib/kubekeel", "/run/soak-disk"
_ROOM = "size=6g"
# The units that write there are stopped while the data moves. A blank host has none.
_MOVE = """set -eu
units=$(for name in etcd sync; do systemctl is-active --quiet kubekeel-$name && echo kubekeel-$name || true; done)
[ -z "$units" ] || systemctl stop $units
{}
[ -z "$units" ] || systemctl start $units
"""
# The ballast keeps the size above 0, which would mean no limit.
_TO_SMALL_DISK = f"""mkdir -p -m 700 {_DATA} {_SMALL}
mount -t tmpfs -o {_ROOM} soak {_SMALL}
echo >{_SMALL}/ballast
cp -a {_DATA} {_SMALL}/data
mount --bind {_SMALL}/data {_DATA}"""
_FROM_SMALL_DISK = f"""umount {_DATA}
find {_DATA} -mindepth 1 -delete
cp -a {_SMALL}/data/. {_DATA}
umount {_SMALL}"""
# Shrinking it to what it holds fills it without writing anything. That fails if it has grown meanwhile.
_FILL = f"""for attempt in $(seq 50); do
  mount -o remount,size=$(df --output=used --block-size=1 {_SMALL} | tail -n 1 | tr -d ' ') {_SMALL} || continue
  [ $(stat -f -c %a {_DATA}) = 0 ] && exit
done
exit 1"""
_SERVES = (
    f"test ! -d {_DATA}/etcd/member"
    " || { kubekeel etcdctl endpoint health && curl -fsSk -m 5 https://127.0.0.1:6443/readyz; }"
)
_OTHER_HOSTS = "192.168.77.2-192.168.77.254"
_FIREWALL = (
    "nft 'add table ip soak; add chain ip soak c {{ type filter hook {} priority 0; }}; add rule ip soak c {} drop'"
)
# Each of the first two lets through the connections that the other side opens.
_BLOCKS = {
    "inward": _FIREWALL.format("input", f"ip saddr {_OTHER_HOSTS} iifname eth0 ct direction original"),
    "outward": _FIREWALL.format("output", f"ip daddr {_OTHER_HOSTS} oifname eth0 ct direction original"),
    "": _FIREWALL.format("input", "udp dport 8473"),
}
_WHILE_STOPPED = "systemctl stop kubekeel-etcd && {} && {{ systemctl start kubekeel-etcd; true; }}"
_DATABASE = f"{_DATA}/etcd/member/snap/db"
# The manual says that a flush opens a node whose sync service is stopped. The backstop goes with that service.
_FLUSH = """for attempt in $(seq 6); do
  nft list table ip kubekeel-backstop && exec nft flush ruleset
  sleep 0.5
done
exit 1"""
# By kind or, failing that, by detail.
_SCRIPTS = {
    kinds.STOPPED: "systemctl is-active kubekeel-{detail} && systemctl stop kubekeel-{detail}",
    kinds.HUNG: "systemctl kill --signal=STOP kubekeel-{detail} --kill-whom={whom}",
    kinds.LOST_FILES: "rm -r {detail}",
    "rules flushed": _FLUSH,
    "forwarding off": "sysctl -w net.ipv4.ip_forward=0",
    "device down": "ip link set keel.wg down",
    "forwarding dropped": "iptables -F FORWARD && iptables -P FORWARD DROP",
    "lost": _WHILE_STOPPED.format(f"rm -r {_DATA}/etcd"),
    "damaged": _WHILE_STOPPED.format(f"test -e {_DATABASE} && head -c 65536 /dev/urandom >{_DATABASE}"),
}
# It leaves only history behind, which `defragment` can give back.
_FILL_ETCD = """for attempt in $(seq 400); do
  head -c 1400000 /dev/urandom | kubekeel etcdctl put /filler >/dev/null 2>&1 && continue
  kubekeel etcdctl alarm list | grep NOSPACE && exit
done
exit 1"""
_KILL_DRILL = "systemctl is-active --quiet kubekeel-drill-api && kill -KILL $(cat /run/kubekeel-drill.lock)"
_DRILL_SECONDS = 40
_SECOND_ADDRESS = "192.168.77.222"


@dataclass(frozen=True)
class Fault:
    # Raises `lab.CommandError` if the host is not in a state to take it, such as a service that does not run just then.
    strike: Callable[[], object]
    mend: Callable[[], object] = lambda: None


def _move(host: str, script: str) -> None:
    lab.ssh(host, _MOVE.format(script))
    wait_for(f"{host} to serve from its moved data", lambda: lab.ssh(host, _SERVES), 90)


def _kill_drill() -> None:
    """It waits until the snapshot is decrypted and served, when there is the most to leave behind."""
    deadline = time.monotonic() + _DRILL_SECONDS
    while all(lab.ssh(server, _KILL_DRILL, check=False).returncode for server in SERVERS):
        if time.monotonic() > deadline:
            raise lab.CommandError(f"No server has had a snapshot open for {_DRILL_SECONDS} s.")
        time.sleep(0.1)


def _script(blow: Blow) -> str:
    if blow.kind not in _SCRIPTS:
        return _FILL_ETCD if blow.kind == kinds.FULL_ETCD else _SCRIPTS[blow.detail]
    # HAProxy's main process serves nothing, and containerd's others are the pods' shims.
    return _SCRIPTS[blow.kind].format(detail=blow.detail, whom="all" if blow.detail == "lb" else "main")


@contextlib.contextmanager
def ready(blow: Blow, operator: Operator) -> Iterator[Fault]:
    """After a failure the host stays as it is, to be looked at."""
    kind, host = blow.kind, blow.target
    if kind == kinds.KILL:
        yield Fault(lambda: None)
    elif kind == kinds.KILLED_DRILL:
        yield Fault(_kill_drill)
    elif kind == kinds.POWER_CUT:
        yield Fault(lambda: lab.off(host), lambda: lab.on(host))
    elif kind == kinds.PARTITION:
        yield Fault(lambda: lab.cut(host), lambda: lab.mend(host))
    elif kind in (kinds.ONE_WAY, kinds.BLOCKED_PORT):
        yield Fault(lambda: lab.ssh(host, _BLOCKS[blow.detail]), lambda: lab.ssh(host, "nft delete table ip soak"))
    elif kind == kinds.FULL_DISK:
        # A tmpfs would not outlive a later round's power cut, so the data is on it for this round alone.
        _move(host, _TO_SMALL_DISK)
        yield Fault(lambda: lab.ssh(host, _FILL), lambda: lab.ssh(host, f"mount -o remount,{_ROOM} {_SMALL}"))
        _move(host, _FROM_SMALL_DISK)
    elif kind == kinds.NEW_ADDRESS:
        # SSH needs the host's own address, so the node first moves to another, and then loses that.
        lab.ssh(host, f"ip address add {_SECOND_ADDRESS}/24 dev eth0")
        operator.move(host, _SECOND_ADDRESS)
        yield Fault(lambda: lab.ssh(host, f"ip address del {_SECOND_ADDRESS}/24 dev eth0"))
    else:
        yield Fault(lambda: lab.ssh(host, _script(blow)))
