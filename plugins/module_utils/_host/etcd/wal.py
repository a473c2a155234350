from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..host import Host
from ..linux import files

_WAL, _SNAP = f"{layout.ETCD_DATA}/member/wal", f"{layout.ETCD_DATA}/member/snap"


def _segments(host: Host) -> dict[Path, int]:
    """Maps each SEQUENCE-INDEX.wal to its first entry's index, the oldest first."""
    return {path: int(path.stem.partition("-")[2], 16) for path in host.disk.glob(_WAL, "*-*.wal")}


def starts(host: Host) -> list[int]:
    return list(_segments(host).values())


def drop_up_to(host: Host, index: int) -> None:
    """Drops the segments with entries up to `index` that the running etcd has released."""
    segments = _segments(host)
    if old := [path for path in list(segments)[:-1] if segments[path] <= index]:
        host.etcd.drop_released(old, list(segments)[-1])


def drop_strays(host: Host, index: int) -> None:
    """Deletes what crashes left and etcd never reads. The member must have applied its log beyond `index`."""
    sent = [path for path in host.disk.glob(_SNAP, "*.snap.db") if int(path.name.partition(".")[0], 16) <= index]
    files.remove(host.disk, *sent, *host.disk.glob(_SNAP, "tmp*"), *host.disk.glob(_WAL, "*.broken"))
