"""The faults of a host. Each is a context that makes it ready, and gives the means to strike and to mend."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness import lab, wait_for

from .schedule import FULL_DISK, PARTITION, POWER_CUT

_DATA, _SMALL = "/var/lib/kubekeel", "/run/soak-disk"
_ROOM = "size=2g"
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


@dataclass(frozen=True)
class Fault:
    strike: Callable[[], object]
    mend: Callable[[], object]


def _move(host: str, script: str) -> None:
    lab.ssh(host, _MOVE.format(script))
    wait_for(f"{host} to serve from its moved data", lambda: lab.ssh(host, _SERVES), 90)


@contextlib.contextmanager
def ready(kind: str, host: str) -> Iterator[Fault]:
    """After a failure the host stays as it is, to be looked at."""
    if kind == POWER_CUT:
        yield Fault(lambda: lab.off(host), lambda: lab.on(host))
    elif kind == PARTITION:
        yield Fault(lambda: lab.cut(host), lambda: lab.mend(host))
    else:
        assert kind == FULL_DISK, kind
        # A tmpfs would not outlive a later round's power cut, so the data is on it for this round alone.
        _move(host, _TO_SMALL_DISK)
        yield Fault(lambda: lab.ssh(host, _FILL), lambda: lab.ssh(host, f"mount -o remount,{_ROOM} {_SMALL}"))
        _move(host, _FROM_SMALL_DISK)
