"""Open a snapshot in an etcd that belongs to no cluster, and that only root can reach."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ..._core.errors import KeelError, UnreachableError
from ..host import Host
from ..linux import files, private_units
from .access import SCRATCH_PEER
from .client import Etcd


@contextlib.contextmanager
def serving(host: Host, version: str, database: Path, folder: Path) -> Iterator[tuple[Etcd, list[str]]]:
    """Yields the etcd, and the alarms that came with the data, now disarmed."""
    data, unit = folder / "scratch", private_units.name(folder)
    host.systemd.act("stop", [unit])
    files.remove(host.disk, data)
    # The caller has checked the hash where there is one: a member's own file has none.
    host.etcd.unpack(version, database, data, "scratch", SCRATCH_PEER, "--skip-hash-check")
    try:
        with host.etcd.isolated(version, data, "scratch", folder) as etcd:
            try:
                alarms = host.clock.retry(etcd.disarm, UnreachableError, 60)
            except UnreachableError:
                log = host.systemd.journal(unit)
                raise KeelError(f"etcd {version} does not start on that data:\n{log}") from None
            yield etcd, alarms
    except UnreachableError:
        raise KeelError(
            f"The etcd that opens the snapshot in {folder} has stopped answering. "
            f"Correct what its log shows, such as a full disk, and run again:\n{host.systemd.journal(unit)}"
        ) from None
    finally:
        files.remove(host.disk, data)
