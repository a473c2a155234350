"""etcd data outside any cluster: made from a snapshot, and served on a socket that only root can reach."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError, UnreachableError
from ..linux import commands, files, systemd
from .client import Etcd

_UNIT = "kubekeel-restore.service"
_SECONDS = 900
# etcd takes a negative quota for none.
_NO_QUOTA = -1
_PEER = "unix://peer:0"


def _etcdutl(version: str, *arguments: str) -> str:
    return commands.run(layout.program("etcd", version, "etcdutl"), "snapshot", *arguments, timeout=_SECONDS)


def revision(version: str, database: Path) -> int:
    return int(json.loads(_etcdutl(version, "status", str(database), "--write-out=json"))["revision"])


def unpack(version: str, database: Path, target: Path, name: str, peer_url: str, *options: str) -> None:
    """A data directory for a cluster of this one member."""
    files.remove(target)
    member = (f"--name={name}", f"--initial-cluster={name}={peer_url}", f"--initial-advertise-peer-urls={peer_url}")
    _etcdutl(version, "restore", str(database), f"--data-dir={target}", *member, *options)


@contextlib.contextmanager
def running(version: str, data: Path, name: str, folder: Path) -> Iterator[Etcd]:
    """With no network. As a unit, so that the next run can stop what a killed one left."""
    systemd.act("stop", [_UNIT])
    commands.run(
        *("systemd-run", "--collect", f"--unit={_UNIT}", f"--working-directory={folder}"),
        "--property=PrivateNetwork=yes",
        *(layout.program("etcd", version, "etcd"), f"--name={name}", f"--data-dir={data}"),
        *(
            f"--listen-peer-urls={_PEER}",
            "--listen-client-urls=unix://client:0",
            "--advertise-client-urls=unix://client:0",
        ),
        f"--quota-backend-bytes={_NO_QUOTA}",
    )
    etcd = Etcd([(f"unix:{folder}/client", 0)])
    try:
        yield etcd
    finally:
        etcd.close()
        systemd.act("stop", [_UNIT])


@contextlib.contextmanager
def serving(version: str, database: Path) -> Iterator[tuple[Etcd, list[str]]]:
    """Also gives the alarms that came with the data, which are disarmed."""
    folder = database.parent
    systemd.act("stop", [_UNIT])
    # The caller has checked the hash where there is one: a member's own file has none.
    unpack(version, database, folder / "scratch", "scratch", _PEER, "--skip-hash-check")
    try:
        with running(version, folder / "scratch", "scratch", folder) as etcd:
            try:
                alarms = commands.retry(etcd.disarm, UnreachableError, 60)
            except UnreachableError:
                raise KeelError(f"etcd {version} does not start on that data:\n{systemd.journal(_UNIT)}") from None
            yield etcd, alarms
    except UnreachableError:
        raise KeelError(
            f"The etcd that opens the snapshot in {folder} has stopped answering. "
            f"Correct what its log shows, such as a full disk, and run again:\n{systemd.journal(_UNIT)}"
        ) from None
    finally:
        files.remove(folder / "scratch")
