"""Requests go through the node's load balancer."""

from __future__ import annotations

import contextlib
import copy
import http.client
import json
import re
import ssl
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from ..._core import layout
from ..._core.errors import KeelError, UnreachableError
from ..linux.disk import Disk
from . import web

Object = dict[str, Any]

NODES = "/api/v1/nodes"
NODE_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
_PAGE = 250
# The API server answers an unknown field in an apply with 500 and no reason, as it does a timeout of etcd.
_MALFORMED = "failed to create typed patch object"


class TooManyRequestsError(UnreachableError):
    """For an eviction, this is a disruption budget's refusal."""


class RejectedError(KeelError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def as_yaml(body: Object) -> str:
    """Returns JSON that is valid YAML, which forbids surrogate pairs and some raw characters."""
    text = json.dumps(body, ensure_ascii=False)
    return re.sub(r"[\x7f-\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def path_of(document: Object) -> str:
    """Works only for kinds whose plural adds an "s"."""
    version, metadata = document["apiVersion"], document["metadata"]
    space = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    return (
        f"/{'apis' if '/' in version else 'api'}/{version}{space}/{document['kind'].lower()}s/{quote(metadata['name'])}"
    )


def condition(document: Object, kind: str) -> Object:
    found: list[Object] = document.get("status", {}).get("conditions", [])
    return next((each for each in found if each["type"] == kind), {})


def is_ready(node: Object) -> bool:
    return condition(node, "Ready").get("status") == "True"


class Kube:
    _accept = "application/json"

    def __init__(self, leaf: str = "admin", direct: tuple[str, ssl.SSLContext] | None = None) -> None:
        """`direct` bypasses the load balancer with a server's URL and its credentials."""
        self._leaf, self._direct = leaf, direct
        self._kept: web.Connection | None = None

    def _connection(self) -> web.Connection:
        server, context = self._direct or (layout.url(layout.LOOPBACK, layout.API_BALANCER_PORT), self._context())
        return web.Connection(server, context, layout.API_NAME)

    @contextlib.contextmanager
    def session(self) -> Iterator[Kube]:
        """Keeps one connection for a thread's requests. A server that stops meanwhile fails one of them."""
        api = copy.copy(self)
        with contextlib.closing(self._connection()) as api._kept:
            yield api

    def metadata_only(self) -> Kube:
        """The API server still decodes and decrypts each object of a list, but sends only its metadata."""
        api = copy.copy(self)
        api._accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        return api

    def as_kubelet(self) -> Kube:
        return Kube("kubelet")

    def as_kube_proxy(self) -> Kube:
        """This identity may read Nodes, Services and their endpoints; a kubelet's may read only its own Node."""
        return Kube("kube-proxy")

    def at(self, ip: str) -> Kube:
        """Asks that API server, and no other."""
        return Kube(self._leaf, (layout.url(ip, layout.API_PORT), self._context()))

    def _context(self) -> ssl.SSLContext:
        return web.as_leaf(Disk().read(layout.current("pki/server-ca.crt")), self._leaf)

    @contextlib.contextmanager
    def _open(
        self, method: str, path: str, body: Object | None, kind: str, seconds: float
    ) -> Iterator[http.client.HTTPResponse]:
        data = None if body is None else as_yaml(body).encode()
        headers = {"Content-Type": f"application/{kind}", "Accept": self._accept, "User-Agent": "kubekeel"}
        using = contextlib.nullcontext(self._kept) if self._kept else contextlib.closing(self._connection())
        with using as connection, connection.exchange(method, path, data, headers, seconds) as response:
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                text = response.read().decode(errors="replace")
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    text = json.loads(text)["message"]
                message = (
                    f"the API server answered {method} {path.partition('?')[0]} with {response.status}: {text[:500]}"
                )
                if response.status == HTTPStatus.TOO_MANY_REQUESTS:
                    raise TooManyRequestsError(message)
                if response.status > HTTPStatus.TOO_MANY_REQUESTS and _MALFORMED not in text:
                    raise UnreachableError(message)
                raise RejectedError(response.status, message)
            yield response

    def send(
        self, method: str, path: str, body: Object | None = None, kind: str = "json", seconds: float = 15
    ) -> Object | None:
        """Returns None if there is no such object."""
        try:
            with self._open(method, path, body, kind, seconds) as response:
                answer: Object = json.loads(response.read())
        except RejectedError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise
        return answer

    def get(self, path: str, seconds: float = 15) -> Object | None:
        return self.send("GET", path, seconds=seconds)

    def text(self, path: str) -> str:
        with self._open("GET", path, None, "json", 30) as response:
            return response.read().decode(errors="replace")

    def version_at(self, ip: str) -> str:
        with web.exchange("GET", f"{layout.url(ip, layout.API_PORT)}/version", self._context()) as response:
            return str(json.loads(response.read()).get("gitVersion", "")).lstrip("v")

    def node(self, name: str, seconds: float = 15) -> Object | None:
        return self.get(f"{NODES}/{name}", seconds)

    def patch(self, path: str, body: Object) -> Object | None:
        return self.send("PATCH", path, body, "merge-patch+json")

    def pages(self, path: str, **query: str) -> Iterator[Object]:
        more = ""
        while True:
            page = self.get(f"{path}?{urlencode({'limit': _PAGE, **query, 'continue': more})}", 60) or {}
            yield page
            more = page.get("metadata", {}).get("continue", "")
            if not more:
                return

    def items(self, path: str, **query: str) -> Iterator[Object]:
        for page in self.pages(path, **query):
            # An empty list of metadata comes as null.
            yield from page.get("items") or ()

    def watch(self, path: str, revision: str, seconds: int) -> Iterator[Object]:
        """`path` may end in a query with selectors."""
        path, _, selectors = path.partition("?")
        query = urlencode(
            {
                **dict(parse_qsl(selectors)),
                "watch": 1,
                "resourceVersion": revision,
                "timeoutSeconds": seconds,
                "allowWatchBookmarks": "true",
            }
        )
        with self._open("GET", f"{path}?{query}", None, "json", seconds + 15) as response:
            for line in response:
                if line.endswith(b"\n"):
                    yield json.loads(line)
