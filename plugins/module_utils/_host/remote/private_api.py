"""An API server on a snapshot's data. It has a loopback of its own, and so can reach no webhook and no node."""

from __future__ import annotations

import contextlib
import ctypes
import http.client
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..._core import awaited, layout
from ..._core.components import flags
from ..._core.components.services import apiserver
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.record import SERVICE_ACCOUNT, Record
from ..linux import commands, private_units
from ..linux.disk import Disk
from ..linux.systemd import Systemd
from . import web
from .kube import Kube

_CLONE_NEWNET = 0x40000000
_START_SECONDS = 300
# It must advertise an address that is not loopback. These are reserved for documentation.
_ADVERTISED = {4: "192.0.2.1", 6: "2001:db8::1"}
# These flags of the cluster decide where objects are stored, and which kinds and fields exist.
_SHARED_FLAGS = ("etcd-prefix", "feature-gates", "runtime-config", "service-node-port-range")
# A restore writes objects back as they are, which nothing in the snapshot may refuse or alter.
_ADMISSION = (
    "NamespaceLifecycle",
    *("MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"),
    *("MutatingAdmissionPolicy", "ValidatingAdmissionPolicy"),
)


class _Connection(web.Connection):
    def __init__(self, unit: str, token: str) -> None:
        super().__init__(layout.url(layout.LOOPBACK, layout.API_PORT), web.unverified())
        self._unit, self.headers = unit, {"Authorization": f"Bearer {token}"}

    def _connect(self, seconds: float) -> None:
        connect = super()._connect
        process = commands.run("systemctl", "show", "--value", "--property=MainPID", self._unit).strip()

        def inside() -> None:
            with Path(f"/proc/{process}/ns/net").open() as namespace:
                if ctypes.CDLL(None).setns(namespace.fileno(), _CLONE_NEWNET):
                    raise OSError("its network cannot be entered")
            connect(seconds)

        # The thread stays in the namespace until it ends. The socket stays there too.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(inside).result()


class _Kube(Kube):
    def __init__(self, unit: str, token: str) -> None:
        super().__init__()
        self._unit, self._token = unit, token

    def _connection(self) -> web.Connection:
        return _Connection(self._unit, self._token)


def _flags(folder: Path, record: Record, token: str) -> dict[str, object]:
    """It has no client CA, since an API server publishes its client CAs in the data."""
    disk, key = Disk(), record.signer(SERVICE_ACCOUNT)
    disk.make_directory(own := folder / "api", 0o700)
    texts = {
        "encryption-provider-config": apiserver.encryption(record),
        "service-account-key-file": key.public,
        "service-account-signing-key-file": key.secret,
        "token-auth-file": f"{token},kubekeel,kubekeel,system:masters\n",
    }
    for flag, text in texts.items():
        disk.create(own / flag, text)
    return {
        **{flag: own / flag for flag in texts},
        "cert-dir": own,
        "etcd-servers": "unix://client:0",
        "etcd-compaction-interval": 0,
        "bind-address": layout.LOOPBACK,
        "secure-port": layout.API_PORT,
        "advertise-address": _ADVERTISED[record.settings.families[0]],
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": ",".join(record.settings.service_cidr),
        "service-account-issuer": "https://kubernetes.default.svc",
        "anonymous-auth": "false",
        "disable-admission-plugins": ",".join(_ADMISSION),
        "watch-cache": "false",
        "profiling": "false",
    }


@awaited.during("waiting for an API server to start on the snapshot")
def _wait(unit: str, token: str) -> None:
    """Its informers never fill if a Secret cannot be decrypted, which a list then tells better."""
    deadline = time.monotonic() + _START_SECONDS
    while Systemd().statuses([unit])[unit].active and time.monotonic() < deadline:
        with (
            contextlib.suppress(UnreachableError),
            contextlib.closing(_Connection(unit, token)) as connection,
            connection.exchange("GET", "/readyz?exclude=informer-sync", None, {}, 10) as response,
        ):
            if response.status == http.client.OK:
                return
        time.sleep(0.5)
    raise KeelError(f"An API server does not start on the snapshot's data:\n{Systemd().journal(unit)}")


class PrivateApi:
    @contextlib.contextmanager
    def serving(self, folder: Path, record: Record, cluster_flags: Mapping[str, Sequence[str]]) -> Iterator[Kube]:
        """It uses the isolated etcd in `folder`, and stops with that."""
        unit, etcd, token = private_units.name(folder, "api"), private_units.name(folder), secrets.token_hex(24)
        program = layout.program("kubernetes", record.versions.kubernetes, "kube-apiserver")
        shared = {name: words for name, words in cluster_flags.items() if name in _SHARED_FLAGS}
        try:
            command = flags.command(program, _flags(folder, record, token), shared)
            # As `exec`, the unit has its network by the time that it counts as started.
            properties = (f"BindsTo={etcd}", f"After={etcd}", "Type=exec")
            # A unit whose kill counts as a failure can stay listed, if its control group is not empty at once.
            stopping = ("KillSignal=SIGKILL", "SuccessExitStatus=SIGKILL")
            with private_units.running(unit, folder, command, *properties, *stopping):
                _wait(unit, token)
                yield _Kube(unit, token)
        except UnreachableError as error:
            raise KeelError(
                f"{error}. The log of the snapshot's API server ends:\n{Systemd().journal(unit, 5)}"
            ) from None
        finally:
            Disk().remove_tree(folder / "api")

    def clearing(self, folder: Path, entries: Sequence[str], lock: str) -> contextlib.AbstractContextManager[None]:
        """The caller holds `lock`. However it ends, systemd then stops the folder's units and deletes those entries."""
        afterwards = (
            f"-systemctl stop {private_units.name(folder)} {private_units.name(folder, 'api')}",
            f"rm -rf --one-file-system {' '.join(entries)}",
        )
        properties = (f"ExecStopPost={each}" for each in afterwards)
        return private_units.running(private_units.name(folder, "guard"), folder, ("flock", lock, "true"), *properties)
