"""A compacted database still has its earlier values, such as retired keys, in its free pages.

Defragmenting drops them by writing all the rest anew. Where that gives little room back, they are overwritten in place.
"""

from __future__ import annotations

from pathlib import Path

from ..._core.backups.bolt import Pages
from ..._core.errors import KeelError
from ..._core.model.settings import NodeSettings
from ..._core.rules import restoring
from ..._host.etcd import scratch
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import snapshots

_BLOCK = 1 << 20
_DEFRAGMENT_SECONDS = 900


def _pages(host: Host, database: Path) -> Pages:
    with host.disk.open(database, "rb") as stream:
        return host.etcd.pages_in(snapshots.reader(stream))


def _overwrite(host: Host, database: Path, pages: Pages) -> None:
    with host.disk.open(database, "r+b") as stream:
        stream.truncate(pages.size)
        for start, end in pages.free():
            stream.seek(start)
            for offset in range(start, end, _BLOCK):
                stream.write(bytes(min(end - offset, _BLOCK)))


def clear(host: Host, version: str, folder: Path, settings: NodeSettings) -> None:
    """Turns the database of `folder`'s stopped etcd into a snapshot that holds only its present values."""
    database = scratch.database(folder)
    pages = _pages(host, database)
    if restoring.is_worth_defragmenting(pages.size, pages.free_bytes, settings):
        with scratch.running(host, version, folder) as (etcd, _):
            etcd.defragment(_DEFRAGMENT_SECONDS)
        pages = _pages(host, database)
    restoring.check_fits(pages.size, settings)
    content = host.etcd.checksum_of(version, database)
    try:
        _overwrite(host, database, pages)
        snapshots.append_checksum(host.disk, database)
    except OSError as error:
        raise KeelError(f"{database} cannot be written: {error.strerror}. {files.MAKE_ROOM}") from None
    if host.etcd.checksum_of(version, database) != content:
        raise KeelError(f"{database} changed while its free pages were cleared. Check that disk, and run again.")
