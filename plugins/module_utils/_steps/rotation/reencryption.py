"""Store every Secret under the key that stays. What is left to do is read from etcd, and nowhere else."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._core import awaited
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.record import ENCRYPTION, Record
from ..._host.etcd.client import Etcd
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Kube, RejectedError
from ..executor import Step, change

_THREADS = 8
# An API server or a webhook may be away for a moment.
_PATIENCE_SECONDS = 30
_LISTED = 10


@dataclass(frozen=True)
class _Failure:
    advice: str
    may_pass: bool = False


_UNCHANGED = _Failure("the API server has not stored it anew. Delete it, and create it again", may_pass=True)


def secrets_in(etcd: Etcd, folder: bytes, starts: tuple[bytes, ...]) -> list[str]:
    """Returns each Secret whose stored value has one of the `starts`, as NAMESPACE/NAME."""
    return ["/".join(key.split("/")[-2:]) for key in etcd.find(folder, starts)]


def _rewrite(api: Kube, secret: str) -> _Failure:
    """An update that changes nothing still stores the Secret anew. Returns what to say if it did not."""
    namespace, _, name = secret.partition("/")
    path = kube.path_of({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}})
    try:
        if api.patch(path, {}) is None and api.get(f"/api/v1/namespaces/{namespace}") is None:
            return _Failure(f"its namespace is gone. Bring it back with: kubectl create namespace {namespace}")
    except (RejectedError, UnreachableError) as error:
        return _Failure(f"{error}. Allow an update of it, or delete it", isinstance(error, UnreachableError))
    return _UNCHANGED


def _rewrite_each(server: Kube, secrets: Sequence[str]) -> dict[str, _Failure]:
    with server.session() as api:
        return {secret: _rewrite(api, secret) for secret in secrets}


def _hold(held: str, left: Sequence[str], failures: dict[str, _Failure]) -> KeelError:
    lines = [f"\n- {secret}: {failures[secret].advice}" for secret in left[:_LISTED]]
    return KeelError(
        f"{held}, because etcd still holds "
        f"{len(left)} Secret(s) under the outgoing key. That key stays, and the cluster works as it is. "
        f"Mend these and run again, which rewrites only what is left:{''.join(lines)}"
    )


@awaited.during("encrypting every Secret with the new key")
def _rewrite_all(host: Host, api: Kube, find: Callable[[], list[str]], held: str, left: list[str]) -> None:
    deadline = host.clock.monotonic() + _PATIENCE_SECONDS
    while left:
        shares = [left[first::_THREADS] for first in range(min(_THREADS, len(left)))]
        results = host.clock.in_parallel(functools.partial(_rewrite_each, api), shares, _THREADS)
        failures = {secret: failure for each in results for secret, failure in each.items()}
        left = find()
        if len(left) < len(failures):
            deadline = host.clock.monotonic() + _PATIENCE_SECONDS
        elif not set(left) <= set(failures):
            raise KeelError(
                "An API server still writes Secrets with the outgoing key, so that key stays. Run site, and this again."
            )
        elif host.clock.monotonic() > deadline or not any(failures[secret].may_pass for secret in left):
            raise _hold(held, left, failures)
        else:
            host.clock.sleep(2)


def rewrite(host: Host, api: Kube, find: Callable[[], list[str]], held: str) -> Step:
    """`find` lists the Secrets that are left. `held` starts the message if some stay."""
    left = find()
    yield change("rewrite", f"{len(left)} Secrets", _rewrite_all, host, api, find, held, left)


def run(host: Host, api: Kube, etcd: Etcd, record: Record) -> Step:
    starts = tuple(f"k8s:enc:secretbox:v1:{key_id}:".encode() for key_id in record.outgoing(ENCRYPTION))
    held = f"The rotation {record.rotation.id} is held in phase {record.rotation.phase}"
    # A Secret's key has this folder, whatever the API server's --etcd-prefix is.
    yield from rewrite(host, api, lambda: secrets_in(etcd, b"/secrets/", starts), held)
