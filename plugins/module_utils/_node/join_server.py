"""Each connection to the join server carries one request, but for a member's questions about its pods' rules."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import logging
import socket
import ssl
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError

from .._core import formats, ips, layout
from .._core.errors import KeelError, RefusedError, UnreachableError
from .._core.model import protocol, rollout
from .._core.model.protocol import Answer, Refusal, Request
from .._core.policy.rules import Question
from .._host.host import Host
from .._host.store import revisions
from .._steps.cluster.join_requests import JoinRequests, has_feed
from .listener import FAILURE_SECONDS, Failures, Listener
from .readiness import ApiCheck, Readiness
from .waiting_nodes import WaitingNodes

T = TypeVar("T")

_LOG = logging.getLogger(__name__)
_WORKERS = 16
_CHECKED_SECONDS = 1
_MAX_LINE = 8190
_BLOCK = 32 * 1024
_JSON = "application/json"
_DENIED = json.dumps(
    {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "status": {"allowed": False, "denied": True, "reason": "this certificate has been revoked"},
    }
).encode()
_STATUS = {
    protocol.MALFORMED: HTTPStatus.BAD_REQUEST,
    protocol.NAME_TAKEN: HTTPStatus.CONFLICT,
    protocol.NO_RANGE: HTTPStatus.INSUFFICIENT_STORAGE,
    protocol.OWN_NODE: HTTPStatus.MISDIRECTED_REQUEST,
    protocol.THROTTLED: HTTPStatus.TOO_MANY_REQUESTS,
    protocol.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
    protocol.NO_ROUTE: HTTPStatus.NOT_FOUND,
    "wrong_method": HTTPStatus.METHOD_NOT_ALLOWED,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
}


async def _body(request: web.BaseRequest, kind: type[T]) -> T:
    too_large = RefusedError("too_large", f"A request may have at most {protocol.MAX_REQUEST} bytes.")
    if (request.content_length or 0) > protocol.MAX_REQUEST:
        raise too_large
    data = b""
    try:
        while block := await request.content.read(protocol.MAX_REQUEST):
            data += block
            if len(data) > protocol.MAX_REQUEST:
                raise too_large
        return formats.loads(kind, data, "The request")
    except RefusedError:
        raise
    except (KeelError, web.RequestPayloadError, HttpProcessingError, ConnectionError) as error:
        cause = str(error) if isinstance(error, KeelError) else "The request's body cannot be read."
        raise RefusedError(protocol.MALFORMED, cause) from None


async def _send(request: web.BaseRequest, status: int, kind: str, data: bytes, stays_open: bool) -> web.StreamResponse:
    """Writes block by block, so that a client which does not read holds no copy of the package in memory."""
    response = web.StreamResponse(status=status, headers={"Content-Type": kind, "Content-Length": str(len(data))})
    if not stays_open:
        response.force_close()
    if request.transport and len(data) > _BLOCK:
        request.transport.set_write_buffer_limits(_BLOCK)
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
        for start in range(0, len(data), _BLOCK):
            await response.write(data[start : start + _BLOCK])
    return response


class JoinServer:
    def __init__(
        self,
        requests: JoinRequests,
        context: Callable[[], ssl.SSLContext],
        machine: str,
        check_api: Callable[[], HTTPStatus | None],
    ) -> None:
        self._requests, self._machine, self._readiness = requests, machine, Readiness(check_api)
        # Each member may keep one connection.
        self._kept: weakref.WeakValueDictionary[str, asyncio.Transport] = weakref.WeakValueDictionary()
        self._checked_until = 0.0
        self._written: tuple[Answer | None, bytes] = None, b""
        self._failures = Failures()
        self._workers = ThreadPoolExecutor(_WORKERS)
        self._rule_workers, self.waiting = ThreadPoolExecutor(_WORKERS), WaitingNodes(requests.feed)
        self._context = context
        # Each route has its content type.
        self._gets: dict[str, tuple[str, Callable[[], bytes]]] = {
            protocol.CA: ("application/x-pem-file", lambda: requests.authorities().encode()),
            protocol.CLUSTER: (_JSON, self._cluster),
            protocol.PACKAGE_DIGEST: ("text/plain", lambda: f"{requests.package_digest()}\n".encode()),
            protocol.PACKAGE: ("application/zip", requests.package),
        }
        self._posts: dict[str, Callable[[Request], Answer]] = {
            protocol.BOOTSTRAP: requests.bootstrap,
            protocol.CERTIFICATES: requests.certificates,
            protocol.CONFIRM: requests.confirm,
            protocol.LEAVE: requests.leave,
            protocol.MEMBER: requests.member,
            protocol.REACH: requests.reach,
            protocol.EXPECT: requests.expect,
            protocol.HOLD: requests.hold,
            protocol.RELEASE: requests.release,
        }
        self._rollout: dict[str, tuple[str, Callable[[rollout.Question], bytes]]] = {
            protocol.TURN: (_JSON, requests.turn),
            protocol.OFFER: (_JSON, requests.offer),
            protocol.FILE: ("application/octet-stream", requests.file),
        }

    def _cluster(self) -> bytes:
        """The datastore is read for each poll. Writing the same answer out again would cost as much once more."""
        answer, written = self._requests.cluster(), self._written
        if answer != written[0]:
            written = self._written = answer, formats.dumps(answer).encode()
        return written[1]

    async def serve(self, listening: socket.socket) -> None:
        # aiohttp would log a traceback, with the client's bytes in it, for each malformed request.
        quiet = logging.getLogger("kubekeel.http")
        quiet.addFilter(lambda entry: not (entry.exc_info and isinstance(entry.exc_info[1], HttpProcessingError)))
        server = web.Server(
            self._handle,
            access_log=None,
            logger=quiet,
            max_line_size=_MAX_LINE,
            max_field_size=_MAX_LINE,
            auto_decompress=False,
        )
        self._listener = Listener(server, self._context, self._readiness.take)
        await asyncio.gather(self._listener.serve(listening), self._readiness.serve())

    async def _work(self, address: tuple[str, int], work: Callable[[], T]) -> T:
        self._listener.request_arrived(address)
        return await asyncio.get_running_loop().run_in_executor(self._workers, work)

    def _keep(self, request: web.BaseRequest, name: str) -> None:
        earlier = self._kept.get(name)
        if earlier is not None and earlier is not request.transport:
            earlier.close()
        if request.transport is not None:
            self._kept[name] = request.transport

    async def _check_asker(self, question: Question, address: tuple[str, int]) -> None:
        await self._work(address, functools.partial(self._requests.check_asker, question))
        self._checked_until = time.monotonic() + _CHECKED_SECONDS

    async def _pod_rules(self, request: web.BaseRequest, address: tuple[str, int]) -> tuple[bytes, bool]:
        """Returns the answer, and whether the connection stays open."""
        question = await _body(request, Question)
        # Each check also shows that this server still has the datastore, so one of a moment ago is needed.
        is_checked = time.monotonic() > self._checked_until or not self.waiting.may_go_unchecked(question)
        if is_checked:
            await self._check_asker(question, address)
        # Every node waits here, which must leave room for the other requests.
        self._listener.set_apart(address)
        run = functools.partial(asyncio.get_running_loop().run_in_executor, self._rule_workers)
        told = await self.waiting.answer(question, run, is_checked=is_checked)
        if not is_checked and told.rules.digest != question.digest:
            await self._check_asker(question, address)
        if not question.new_pod:
            self._keep(request, question.node)
        return told.written, not question.new_pod

    async def _answer(self, request: web.BaseRequest, address: tuple[str, int]) -> tuple[str, bytes]:
        route = request.path
        if (request.method, route) == ("POST", protocol.REVOKED):
            return _JSON, _DENIED
        if route not in (*self._gets, *self._posts, *self._rollout):
            raise RefusedError(protocol.NO_ROUTE, "There is no such route.")
        if request.method != ("GET" if route in self._gets else "POST"):
            raise RefusedError("wrong_method", "The route does not take this method.")
        if route in self._gets:
            kind, work = self._gets[route]
            # The health check asks for the CAs, and must not wait for workers that etcd holds up.
            return kind, work() if route == protocol.CA else await self._work(address, work)
        if self._failures.is_barred(address[0]):
            raise RefusedError(protocol.THROTTLED, f"Too many refused attempts. Wait {FAILURE_SECONDS} s.")
        if route in self._rollout:
            kind, give = self._rollout[route]
            return kind, await self._work(address, functools.partial(give, await _body(request, rollout.Question)))
        body = await _body(request, Request)
        answer = await self._work(address, functools.partial(self._posts[route], body))
        self._failures.note_success(address[0])
        if route not in (protocol.CONFIRM, protocol.MEMBER):
            client = ips.spelt(address[0])
            _LOG.info("Answered %s for %s from %s, with the %s's record", route, body.node.name, client, answer.source)
        return _JSON, formats.dumps(answer).encode()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        address = request.transport.get_extra_info("peername") if request.transport else ("", 0)
        status, kind, stays_open = HTTPStatus.OK, _JSON, False
        try:
            if request.headers.get(protocol.MACHINE_HEADER) == self._machine:
                _LOG.warning("Refused a request from this server's own node")
                raise RefusedError(protocol.OWN_NODE, "A join server does not serve its own node.")
            if (request.method, request.path) == ("POST", protocol.POD_RULES):
                data, stays_open = await self._pod_rules(request, address)
            else:
                kind, data = await self._answer(request, address)
        except RefusedError as error:
            status = _STATUS.get(error.code, HTTPStatus.FORBIDDEN)
            data = formats.dumps(Refusal(error.code, str(error))).encode()
            # A node that was removed asks for its rules all the time, which must not bar its address from joining.
            if status in (HTTPStatus.FORBIDDEN, HTTPStatus.CONFLICT) and request.path != protocol.POD_RULES:
                self._failures.add(address[0])
                _LOG.warning("Refused %s from %s: %s", request.path, ips.spelt(address[0]), error)
        except KeelError as error:
            if not isinstance(error, UnreachableError):
                _LOG.error("%s", error)
            status = HTTPStatus.SERVICE_UNAVAILABLE
            data = formats.dumps(Refusal(protocol.UNAVAILABLE, str(error))).encode()
        return await _send(request, status, kind, data, stays_open)


@functools.lru_cache(maxsize=1)
def _context_of(revision: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.load_cert_chain(f"{layout.CONFIG}/{revision}/pki/join.crt", f"{layout.CONFIG}/{revision}/pki/join.key")
    return context


async def _run(host: Host, requests: JoinRequests, listening: socket.socket) -> None:
    check = ApiCheck(lambda: layout.url(requests.load()[0].node.ip, layout.API_PORT))
    server = JoinServer(requests, lambda: _context_of(revisions.name(host)), host.system.machine(), check)
    if has_feed(requests.load()[0]):
        server.waiting.start(host.clock)
    await server.serve(listening)


def main(host: Host) -> None:
    requests = JoinRequests(host)
    has_ipv6 = bool(ips.of_family(requests.load()[0].node.ips, 6))
    family = socket.AF_INET6 if has_ipv6 else socket.AF_INET
    with socket.create_server(
        ("", layout.JOIN_PORT), family=family, backlog=1024, dualstack_ipv6=has_ipv6
    ) as listening:
        asyncio.run(_run(host, requests, listening))
