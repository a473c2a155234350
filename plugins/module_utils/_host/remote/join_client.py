"""No credential is sent before the server has proved its CA."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus

from ..._core import formats
from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.model import following, protocol
from ..._core.model.protocol import Answer, Refusal, Request
from ..._core.pki import pki
from ..host import Host
from . import web


class WrongPinError(KeelError):
    """The server cannot prove the CA that we hold."""


class BusyError(UnreachableError):
    """The server has understood the request, and cannot answer it now."""


class NoRouteError(UnreachableError):
    """Every server that has answered runs an earlier release."""


def _exchange(host: Host, url: str, route: str, authorities: str | None, request: object = None) -> bytes:
    body = None if request is None else formats.dumps(request).encode()
    # Only its pods' rules may a node get from its own join server.
    machine = "" if route == protocol.POD_RULES else host.system.machine()
    headers = {"Content-Type": "application/json", protocol.MACHINE_HEADER: machine}
    status, data = host.network.ask_join_server(url, route, authorities, body, headers)
    if status == HTTPStatus.OK:
        return data
    try:
        refusal = formats.loads(Refusal, data, "The refusal")
    except KeelError:
        raise UnreachableError(f"{url} answered with status {status}, and is no join server") from None
    if refusal.code in (*protocol.PASSING, "outdated") or authorities is None:
        raise BusyError(f"{url} says: {refusal.message[:300]}")
    raise RefusedError(refusal.code, f"{url} refused: {refusal.message} Nothing was changed.")


def _pinned(host: Host, url: str, pin: str) -> str:
    offered = _exchange(host, url, protocol.CA, None).decode(errors="replace")
    found = pki.with_pin(offered, pin)
    if not found:
        raise WrongPinError(
            f"{url} has no CA with the pin {pin[:16]}..., so it is not a server of the token's cluster. "
            "Nothing was sent to it, and nothing was changed. Correct the join URL, or create a new token."
        )
    return found


def _answer_in(url: str, data: bytes) -> Answer:
    """A server of another release is passed over, since the next one may run this release."""
    try:
        answer = formats.loads(Answer, data, f"The answer of {url}")
    except KeelError as error:
        raise UnreachableError(str(error)) from None
    # A server that lists formats leaves settings out of its answer, and a node would take those for removed.
    if json.loads(data).get("formats"):
        raise UnreachableError(f"{url} runs an earlier release (run site on the servers first)")
    return answer


def _validated(url: str, answer: Answer, validate: Callable[[Answer], None] | None) -> Answer:
    """`validate` does not know whose answer it is."""
    try:
        if validate is not None:
            validate(answer)
    except UnreachableError as error:
        raise UnreachableError(f"{url}: {error}") from None
    return answer


@dataclass(frozen=True)
class JoinClient:
    host: Host
    urls: Sequence[str]
    # A joined node has the CAs that it trusts, and a new node has a pin.
    authorities: str = ""
    pin: str = ""

    def preferring(self, url: str) -> JoinClient:
        return replace(self, urls=list(dict.fromkeys([url, *self.urls])))

    def _fetch(self, url: str, route: str, request: object = None) -> bytes:
        try:
            authorities = self.authorities or _pinned(self.host, url, self.pin)
            return _exchange(self.host, url, route, authorities, request)
        except web.UnverifiedError as error:
            # A server whose own certificate has run out renews it shortly.
            if error.expired:
                raise
            raise WrongPinError(
                f"{error}: it cannot prove this cluster's CA. Nothing was sent to it. "
                "If it belongs to another cluster now, remove it with remove_node or correct keel_join_url."
            ) from None

    def package_digest(self) -> str:
        """Returns nothing if the cluster has no package, or if the servers that answer do not know the route."""
        reasons, is_answered = [], False
        for url in self.urls:
            try:
                digest = self._fetch(url, protocol.PACKAGE_DIGEST).decode(errors="replace").strip()
                return digest if following.is_digest(digest) else ""
            except KeelError as error:
                reasons.append(str(error))
                is_answered |= isinstance(error, RefusedError)
        if is_answered:
            return ""
        raise UnreachableError(", ".join(reasons) or "no other server is known")

    def package(self, digest: str) -> bytes:
        reasons = []
        for url in self.urls:
            try:
                content = self._fetch(url, protocol.PACKAGE)
                if hashlib.sha256(content).hexdigest() == digest:
                    return content
                reasons.append(f"what {url} sent has another SHA-256")
            except KeelError as error:
                reasons.append(str(error))
        raise UnreachableError(f"No server gave the package {digest[:16]}: {', '.join(reasons)}")

    def first(self, route: str, request: object) -> tuple[str, bytes]:
        """Returns the URL and the answer of the first server that gives one."""
        reasons, lacking, has_route = [], False, False
        for url in self.urls:
            try:
                return url, self._fetch(url, route, request)
            except RefusedError as error:
                if error.code != protocol.NO_ROUTE:
                    raise
                reasons.append(f"{url} runs an earlier release")
                lacking = True
            except KeelError as error:
                reasons.append(str(error))
                has_route |= isinstance(error, BusyError)
        raise (NoRouteError if lacking and not has_route else UnreachableError)(
            ", ".join(reasons) or "no server is known"
        )

    def ask(
        self, route: str, request: Request | None = None, validate: Callable[[Answer], None] | None = None
    ) -> tuple[str, Answer]:
        """Returns a server's URL and answer: the first from a datastore, or else the newest from a disk."""
        reasons, from_disk, untrusted = [], [], []
        for url in self.urls:
            try:
                answer = _validated(url, _answer_in(url, self._fetch(url, route, request)), validate)
            except UnreachableError as error:
                reasons.append(str(error))
            except WrongPinError as error:
                if not self.authorities:
                    raise
                # A saved address may have passed to another cluster, which must not cut us off from our own.
                untrusted.append(error)
            else:
                if answer.source == "datastore":
                    return url, answer
                from_disk.append((url, answer))
        if from_disk:
            return max(from_disk, key=lambda each: each[1].trust.version)
        if untrusted:
            raise untrusted[0]
        raise UnreachableError(", ".join(reasons) or "no other server is known")
