"""`etcd3` takes one endpoint, so this client tries several in turn."""

from __future__ import annotations

import collections
import contextlib
import errno
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeVar

from ..._core import ips, layout
from ..._core.errors import UnreachableError
from ..._core.rules.membership import NotYetError
from . import gateway

T = TypeVar("T")

Endpoint = tuple[str, int]

_SECONDS = 3
_SCAN_SECONDS, _KEYS_AT_ONCE, _VALUES_AT_ONCE = 30, 2000, 32
# More padding at once would keep the cluster's own writes waiting.
_PADDING_ENTRIES, _PADDING_BYTES = 64, 512_000
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    # A new client must really connect, and not inherit another's back-off.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
    # A member that stops can end an answer without a status, at which gRPC's retry code aborts the whole process.
    ("grpc.enable_retries", 0),
    # Otherwise each 32 KiB of a snapshot passes from one thread to another.
    ("SingleThreadedUnaryStream", 1),
)


@dataclass(frozen=True)
class Entry:
    value: str
    revision: int
    lease: int = 0


def _library() -> tuple[Any, tuple[type[Exception], ...]]:
    """The import is late because agents lack the library."""
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # Only this poll lets an idle client see that its member is stopping, which otherwise waits a second for it.
    os.environ.setdefault("GRPC_CLIENT_CHANNEL_BACKUP_POLL_INTERVAL_MS", "100")
    import etcd3
    import grpc

    # ValueError is what a channel raises that another thread has just closed.
    return etcd3, (etcd3.exceptions.Etcd3Exception, grpc.RpcError, OSError, ValueError)


@contextlib.contextmanager
def _patient(client: Any, seconds: int) -> Iterator[None]:
    client.timeout = seconds
    try:
        yield
    finally:
        client.timeout = _SECONDS


class Etcd:
    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints = list(dict.fromkeys(endpoints))
        self._clients: dict[Endpoint, Any] = {}

    def _client(self, endpoint: Endpoint) -> Any:
        client = self._clients.get(endpoint)
        if client is None:
            tls = {
                "ca_cert": layout.current("pki/etcd-server-ca.crt"),
                "cert_cert": layout.current("pki/etcd-client.crt"),
                "cert_key": layout.current("pki/etcd-client.key"),
            }
            # A restore's isolated etcd is guarded by its socket's directory.
            host, port = endpoint
            host, security = (host, {}) if host.startswith("unix:") else (ips.bracketed(host), tls)
            client = _library()[0].client(host, port, timeout=_SECONDS, grpc_options=_OPTIONS, **security)
            self._clients[endpoint] = client
        return client

    def _drop(self, endpoint: Endpoint) -> None:
        client = self._clients.pop(endpoint, None)
        if client is not None:
            client.close()

    def close(self) -> None:
        for endpoint in list(self._clients):
            self._drop(endpoint)

    def _call(self, action: Callable[[Any], T]) -> T:
        reasons = []
        for endpoint in list(self._endpoints):
            began = time.monotonic()
            try:
                result = action(self._client(endpoint))
            except _library()[1] as error:
                if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                    raise
                self._drop(endpoint)
                slow = time.monotonic() - began >= _SECONDS
                cause = getattr(error, "details", lambda: "")() or "no connection, or no quorum"
                reasons.append(
                    f"etcd at {ips.bracketed(endpoint[0])}:{endpoint[1]} "
                    + (f"gave no answer in {_SECONDS} s" if slow else f"failed ({cause})")
                )
                continue
            self._endpoints = [endpoint, *(each for each in self._endpoints if each != endpoint)]
            return result
        raise UnreachableError(", ".join(reasons) or "no etcd member is known")

    def read(self, *keys: str) -> dict[str, Entry]:
        """Reads at one revision. A key that ends in "/" stands for all keys below it."""

        def action(client: Any) -> dict[str, Entry]:
            gets = [
                client.transactions.get(key, range_end=key[:-1] + "0" if key.endswith("/") else None) for key in keys
            ]
            return {
                meta.key.decode(): Entry(value.decode(errors="replace"), meta.mod_revision, meta.lease_id)
                for found in client.transaction(compare=[], success=gets, failure=[])[1]
                for value, meta in found
            }

        return self._call(action)

    def _keys(self) -> Iterator[bytes]:
        """Reads each page at the newest revision, so that no compaction can end the walk."""
        request = _library()[0].etcdrpc.RangeRequest(key=b"\0", range_end=b"\0", limit=_KEYS_AT_ONCE, keys_only=True)
        while True:
            # `etcd3`'s own calls drop the limit.
            page = self._call(lambda client: client.kvstub.Range(request, _SCAN_SECONDS))
            yield from (each.key for each in page.kvs)
            if not page.more:
                return
            request.key = page.kvs[-1].key + b"\0"

    def page(self, start: bytes, end: bytes, size: int) -> list[tuple[bytes, bytes]]:
        """Returns the first keys from `start` on and before `end`, with their values."""
        request = _library()[0].etcdrpc.RangeRequest(key=start, range_end=end, limit=size)
        page = self._call(lambda client: client.kvstub.Range(request, _SCAN_SECONDS))
        return [(each.key, each.value) for each in page.kvs]

    def find(self, in_key: bytes, starts: tuple[bytes, ...]) -> list[str]:
        """Returns the keys that contain `in_key` and whose values begin with one of `starts`."""

        def among(keys: Sequence[bytes], client: Any) -> list[str]:
            with _patient(client, _SCAN_SECONDS):
                answers = client.transaction(compare=[], success=list(map(client.transactions.get, keys)), failure=[])
            return [
                meta.key.decode(errors="replace")
                for found in answers[1]
                for value, meta in found
                if value.startswith(starts)
            ]

        keys = [key for key in self._keys() if in_key in key]
        batches = (keys[first : first + _VALUES_AT_ONCE] for first in range(0, len(keys), _VALUES_AT_ONCE))
        return [key for batch in batches for key in self._call(functools.partial(among, batch))]

    def write(
        self, values: Mapping[str, str | None], *, unchanged: Mapping[str, int] | None = None, lease: int | None = None
    ) -> bool:
        """Put `values`, where None deletes, if each key in `unchanged` is at that revision, where 0 means absent."""

        def action(client: Any) -> bool:
            make = client.transactions
            compare = [make.mod(key) == revision for key, revision in (unchanged or {}).items()]
            success = [
                make.delete(key) if value is None else make.put(key, value, lease=lease)
                for key, value in values.items()
            ]
            return bool(client.transaction(compare=compare, success=success, failure=[])[0])

        return self._call(action)

    def grant(self, seconds: int) -> int:
        return int(self._call(lambda client: client.lease(seconds).id))

    def keep_alive(self, lease: int) -> bool:
        """Returns False if etcd says that the lease has run out.

        It avoids `etcd3`, whose streaming call can hang past its deadline when the member restarts.
        """
        for host, port in list(self._endpoints):
            with contextlib.suppress(UnreachableError, NotYetError):
                answer = gateway.ask(host, "/v3/lease/keepalive", {"ID": str(lease)}, 2, port)
                if "result" in answer:
                    return int(answer["result"].get("TTL", 0)) > 0
        return True

    def revoke(self, lease: int) -> None:
        self._call(lambda client: client.revoke_lease(lease))

    def pad(self, entries: int, size: int) -> None:
        """Adds entries of that size to the log. Each is a write whose condition never holds, so no key changes."""
        rpc = _library()[0].etcdrpc
        never = rpc.Compare(key=b"/", target="VERSION", result="LESS", version=0)
        put = rpc.RequestOp(request_put=rpc.PutRequest(key=b"/", value=bytes(size)))
        request = rpc.TxnRequest(compare=[never], success=[put])

        def action(client: Any) -> None:
            under_way: collections.deque[Any] = collections.deque()
            for _ in range(entries):
                if len(under_way) >= _PADDING_ENTRIES or len(under_way) * size >= _PADDING_BYTES:
                    under_way.popleft().result()
                under_way.append(client.kvstub.Txn.future(request, _SCAN_SECONDS))
            for each in under_way:
                each.result()

        self._call(action)

    def compact(self, seconds: int) -> None:
        """Forget every earlier value. On return, the member's file has all that was written before."""

        def action(client: Any) -> None:
            with _patient(client, seconds):
                client.compact(client.get_response("/").header.revision, physical=True)

        self._call(action)

    def defragment(self, seconds: int) -> None:
        """Give the free pages back. The member answers nobody meanwhile."""

        def action(client: Any) -> None:
            with _patient(client, seconds):
                client.defragment()

        self._call(action)

    def shrink(self, seconds: int) -> None:
        self.compact(seconds)
        self.defragment(seconds)

    def disarm(self) -> list[str]:
        """Ends every alarm, and returns their kinds. `etcd3` has a call for only one kind."""

        def action(client: Any) -> list[str]:
            rpc, alarms = _library()[0].etcdrpc, list(client.list_alarms())
            for each in alarms:
                ask = rpc.AlarmRequest(action="DEACTIVATE", memberID=each.member_id, alarm=each.alarm_type)
                client.maintenancestub.Alarm(ask, _SECONDS)
            return sorted({rpc.AlarmType.Name(each.alarm_type) for each in alarms})

        return self._call(action)

    def snapshot(self, stream: BinaryIO, seconds: int) -> None:
        def action(client: Any) -> None:
            stream.seek(0)
            stream.truncate()
            with _patient(client, seconds):
                client.snapshot(stream)

        self._call(action)
