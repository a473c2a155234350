"""The ways to etcd: its keys, its membership, and its data outside any cluster."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..._core import layout
from ..linux import commands
from ..linux.systemd import Systemd
from . import gateway
from .client import Endpoint, Etcd
from .members import Members

SCRATCH_UNIT = "kubekeel-restore.service"
SCRATCH_PEER = "unix://peer:0"
_SECONDS = 900
# etcd takes a negative quota for none.
_NO_QUOTA = -1


def _etcdutl(version: str, *arguments: str) -> str:
    return commands.run(layout.program("etcd", version, "etcdutl"), "snapshot", *arguments, timeout=_SECONDS)


class EtcdAccess:
    def connect(self, endpoints: Sequence[Endpoint]) -> Etcd:
        return Etcd(endpoints)

    def members(self, ips: Sequence[str]) -> Members:
        return Members(ips)

    def version_at(self, ip: str) -> str:
        return str(gateway.ask(ip, "/version", None)["etcdserver"])

    def revision_of(self, version: str, database: Path) -> int:
        return int(json.loads(_etcdutl(version, "status", str(database), "--write-out=json"))["revision"])

    def unpack(self, version: str, database: Path, target: Path, name: str, peer_url: str, *options: str) -> None:
        """A new data directory for a cluster of this one member."""
        member = (f"--name={name}", f"--initial-cluster={name}={peer_url}", f"--initial-advertise-peer-urls={peer_url}")
        _etcdutl(version, "restore", str(database), f"--data-dir={target}", *member, *options)

    @contextlib.contextmanager
    def isolated(self, version: str, data: Path, name: str, folder: Path) -> Iterator[Etcd]:
        """Serves `data` with no network, on a socket in `folder`. As a unit, so that a later run can stop it."""
        Systemd().act("stop", [SCRATCH_UNIT])
        commands.run(
            *("systemd-run", "--collect", f"--unit={SCRATCH_UNIT}", f"--working-directory={folder}"),
            "--property=PrivateNetwork=yes",
            *(layout.program("etcd", version, "etcd"), f"--name={name}", f"--data-dir={data}"),
            f"--listen-peer-urls={SCRATCH_PEER}",
            *("--listen-client-urls=unix://client:0", "--advertise-client-urls=unix://client:0"),
            f"--quota-backend-bytes={_NO_QUOTA}",
        )
        etcd = Etcd([(f"unix:{folder}/client", 0)])
        try:
            yield etcd
        finally:
            etcd.close()
            Systemd().act("stop", [SCRATCH_UNIT])
