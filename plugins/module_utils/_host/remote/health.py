"""Whether each of a node's services does its job."""

from __future__ import annotations

import socket

from ..._core import layout
from ..._core.components import units
from ..linux import system
from . import web

_LOCAL = layout.LOOPBACK
_ETCD_HEALTH = f"http://{_LOCAL}:{layout.ETCD_METRICS_PORT}/health?exclude=NOSPACE"
_URLS = {
    units.DATASTORE: _ETCD_HEALTH,
    units.APISERVER: f"{layout.url(_LOCAL, layout.API_PORT)}/readyz",
    units.CONTROLLER_MANAGER: f"{layout.url(_LOCAL, layout.CONTROLLER_MANAGER_PORT)}/healthz",
    units.SCHEDULER: f"{layout.url(_LOCAL, layout.SCHEDULER_PORT)}/healthz",
    units.KUBELET: f"http://{_LOCAL}:{layout.KUBELET_HEALTH_PORT}/healthz",
    units.PROXY: f"http://{_LOCAL}:{layout.PROXY_HEALTH_PORT}/livez",
}
# These cannot be healthy while the rest of the cluster is down.
NEED_CLUSTER = frozenset({units.DATASTORE, units.APISERVER, units.PROXY})


def is_healthy(name: str) -> bool:
    if name in _URLS:
        return web.is_ok(_URLS[name])
    if name == units.JOIN:
        return system.is_open(_LOCAL, layout.JOIN_PORT)
    return bool(balancer_digest()) if name == units.BALANCER else True


def api_is_ready(ip: str) -> bool:
    return web.is_ok(f"{layout.url(ip, layout.API_PORT)}/readyz")


def balancer_digest() -> str:
    """The digest of the configuration that HAProxy runs; empty if it does not answer."""
    try:
        with socket.socket(socket.AF_UNIX) as balancer:
            balancer.settimeout(3)
            balancer.connect(layout.BALANCER_SOCKET)
            balancer.sendall(b"show info\n")
            with balancer.makefile() as stream:
                return stream.read().partition("description: ")[2].partition("\n")[0]
    except OSError:
        return ""
