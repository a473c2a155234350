"""etcd's JSON gateway covers what `etcd3` lacks or does badly."""

from __future__ import annotations

import json
from http import HTTPStatus
from typing import Any

from ..._core import layout
from ..._core.errors import UnreachableError
from ..._core.rules.membership import NotYetError
from ..linux.disk import Disk
from ..remote import web


def _exchange(url: str, body: dict[str, Any] | None, seconds: float) -> tuple[int, bytes]:
    context = web.as_leaf(Disk().read(layout.current("pki/etcd-server-ca.crt")), "etcd-client")
    data = None if body is None else json.dumps(body).encode()
    with web.exchange("POST" if data else "GET", url, context, body=data, seconds=seconds) as response:
        return response.status, response.read()


def metric(ip: str, name: str) -> float:
    """Reads a metric without labels, or 0 if it is absent."""
    text = _exchange(f"{layout.url(ip, layout.ETCD_PORT)}/metrics", None, 5)[1].decode(errors="replace")
    return next((float(line.split()[1]) for line in text.splitlines() if line.startswith(f"{name} ")), 0)


def ask(
    ip: str, path: str, body: dict[str, Any] | None, seconds: float = 5, port: int = layout.ETCD_PORT
) -> dict[str, Any]:
    status, text = _exchange(layout.url(ip, port) + path, body, seconds)
    try:
        answer: dict[str, Any] = json.loads(text)
    except ValueError:
        raise UnreachableError(f"etcd at {ip} answered with status {status}") from None
    if status != HTTPStatus.OK:
        raise NotYetError(f"etcd at {ip} says: {answer.get('message') or answer.get('reason') or status}")
    return answer
