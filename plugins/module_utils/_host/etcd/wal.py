"""The files of this host's etcd member beside its database: the write-ahead log, and snapshots that it was sent."""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..host import Host
from ..linux import files

_WAL, _SNAP = f"{layout.ETCD_DATA}/member/wal", f"{layout.ETCD_DATA}/member/snap"


def _segments(host: Host) -> dict[Path, int]:
    """Each with the index of its first entry, the oldest first. Their names are SEQUENCE-INDEX.wal."""
    return {path: int(path.stem.partition("-")[2], 16) for path in host.disk.glob(_WAL, "*-*.wal")}


def starts(host: Host) -> list[int]:
    return list(_segments(host).values())


def drop_up_to(host: Host, index: int) -> None:
    """The segments that hold entries up to that one, as far as the running etcd has released them."""
    segments = _segments(host)
    if old := [path for path in list(segments)[:-1] if segments[path] <= index]:
        host.etcd.drop_released(old, list(segments)[-1])


def drop_strays(host: Host, index: int) -> None:
    """What crashes have left, and etcd never reads again. The member has applied its log beyond that entry."""
    sent = [path for path in host.disk.glob(_SNAP, "*.snap.db") if int(path.name.partition(".")[0], 16) <= index]
    files.remove(host.disk, *sent, *host.disk.glob(_SNAP, "tmp*"), *host.disk.glob(_WAL, "*.broken"))
