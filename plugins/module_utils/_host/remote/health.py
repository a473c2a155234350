from __future__ import annotations

from ..._core import layout
from ..._core.components import units
from ..host import Host

# These services cannot be healthy while the rest of the cluster is down.
NEED_CLUSTER = frozenset(name for name in units.EVERY if units.health(name).needs_cluster)


def is_healthy(host: Host, name: str) -> bool:
    check = units.health(name)
    if check.url:
        return host.network.is_ok(check.url)
    if check.socket:
        return host.network.greets(check.socket)
    return bool(host.network.balancer_digest()) if check.balancer else True


def api_is_ready(host: Host, ip: str) -> bool:
    return host.network.is_ok(f"{layout.url(ip, layout.API_PORT)}/readyz")


def any_api_is_ready(host: Host) -> bool:
    return host.network.is_ok(f"{layout.url(layout.LOOPBACK, layout.API_BALANCER_PORT)}/readyz")


def complaint(host: Host, name: str) -> str:
    check = units.health(name)
    return host.network.complaint(check.url) if check.url else "its socket does not answer"
