"""Starts a component apart from the host and the cluster, and tells how far it gets."""

from __future__ import annotations

import base64
import contextlib
import json
import secrets
import select
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from ..._core import awaited, layout
from ..._core.components import units
from ..._core.components.probes import Probe, Sample
from ..._core.errors import KeelError, UnreachableError
from ..._core.rules import rejections
from ..._core.rules.removed_apis import Kind, Stored, group_of
from ..linux import isolation
from ..linux.isolation import Cell
from . import kube_kinds, web
from .kube import Kube

# A binary that neither starts nor exits in this time has rejected nothing.
_SECONDS = 60
_ETCD = f"http://{layout.LOOPBACK}:{layout.ETCD_PORT}"
_TOKENS = "/probe/tokens.csv"
# The probe's own datastore and login take the place of these flags.
_REPLACED = ("--etcd-servers", "--etcd-cafile=", "--etcd-certfile=", "--etcd-keyfile=", "--token-auth-file=")


@dataclass(frozen=True)
class Attempt:
    # This is empty if the binary has taken its settings.
    complaint: str = ""
    # Only an API server that was asked tells these.
    served: tuple[Kind, ...] = ()
    stored: tuple[Stored, ...] = ()


class _Api(Kube):
    def __init__(self, token: str) -> None:
        super().__init__()
        self._token = token

    def _connection(self) -> web.Connection:
        connection = web.Connection(layout.url(layout.LOOPBACK, layout.API_PORT), web.unverified())
        connection.headers = {"Authorization": f"Bearer {self._token}"}
        return connection

    def is_up(self) -> bool:
        """This hook ends once all that is served can be discovered. Readiness may need what a probe cannot reach."""
        with contextlib.suppress(KeelError):
            return bool(self.text("/readyz/autoregister-completion"))
        return False


@awaited.during("waiting for a trial start of the new version")
def _wait(process: subprocess.Popen[bytes], has_started: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if has_started():
            return True
        time.sleep(0.05)
    return False


def _ending(cell: Cell, name: str, process: subprocess.Popen[bytes]) -> Attempt:
    return Attempt(rejections.complaint(cell.log(name)) if process.poll() else "")


def _read_back(api: _Api, served: Sequence[Kind], sample: Sample) -> Stored:
    """Puts the sample into the probe's etcd, and asks the API server for it."""
    is_readable, wanted = False, (group_of(sample.api_version), sample.kind)
    for kind in [each for each in served if (group_of(each.api_version), each.kind) == wanted][:1]:
        pair = {"key": sample.key.encode(), "value": sample.value}
        body = json.dumps({name: base64.b64encode(each).decode() for name, each in pair.items()}).encode()
        with web.exchange("POST", f"{_ETCD}/v3/kv/put", None, body=body) as response:
            response.read()
        *_, namespace, name = sample.key.split("/")
        space = f"/namespaces/{namespace}" if kind.is_namespaced else ""
        with contextlib.suppress(UnreachableError):
            api.get(f"/apis/{kind.api_version}{space}/{kind.plural}/{quote(name)}")
            is_readable = True
    return Stored(sample.api_version, sample.kind, sample.count, sample.key, is_readable)


def _api_server(cell: Cell, probe: Probe, samples: Sequence[Sample] | None) -> Attempt:
    urls = (f"--listen-client-urls={_ETCD}", f"--advertise-client-urls={_ETCD}")
    etcd = cell.start("etcd", (probe.etcd, "--data-dir=/probe/etcd", *urls))
    api = _Api(token := secrets.token_hex(24))
    cell.put(_TOKENS, f"{token},kubekeel,kubekeel,system:masters\n".encode())
    if not _wait(etcd, lambda: web.is_ok(f"{_ETCD}/health")):
        raise KeelError(f"its etcd does not start: {rejections.complaint(cell.log('etcd'))}")
    kept = [word for word in probe.command if not word.replace("_", "-").startswith(_REPLACED)]
    process = cell.start(probe.component, (*kept, f"--etcd-servers={_ETCD}", f"--token-auth-file={_TOKENS}"))
    if not _wait(process, api.is_up) or samples is None:
        return _ending(cell, probe.component, process)
    served = kube_kinds.built_in(api)[0]
    return Attempt("", served, tuple(_read_back(api, served, each) for each in samples))


def _etcd(cell: Cell, probe: Probe) -> Attempt:
    process = cell.start(probe.component, probe.command)
    _wait(process, lambda: bool(web.text_at(f"http://{layout.LOOPBACK}:{layout.ETCD_METRICS_PORT}/metrics")))
    return _ending(cell, probe.component, process)


def _client(cell: Cell, probe: Probe) -> Attempt:
    """A component has checked its settings by the time that it calls the API server or, as a kubelet, containerd."""
    with socket.socket(socket.AF_UNIX if probe.component == units.KUBELET else socket.AF_INET) as called:
        if probe.component == units.KUBELET:
            called.bind(str(path := cell.path(layout.CONTAINERD_SOCKET)))
            path.chmod(0o666)
        else:
            called.bind((layout.LOOPBACK, layout.API_BALANCER_PORT))
        called.listen()
        process = cell.start(probe.component, probe.command)
        has_called = _wait(process, lambda: bool(select.select([called], [], [], 0)[0]))
        return Attempt() if has_called else _ending(cell, probe.component, process)


class Probes:
    def attempt(self, probe: Probe, samples: Sequence[Sample] | None = None) -> Attempt:
        """With `samples`, an API server also tells what it serves, and which of them it can read."""

        def work(cell: Cell) -> Attempt:
            if probe.component == units.APISERVER:
                return _api_server(cell, probe, samples)
            return (_etcd if probe.component == units.DATASTORE else _client)(cell, probe)

        return isolation.within(probe.command[1:], probe.files, probe.addresses, work)
