from __future__ import annotations

from collections.abc import Collection

from .._core.model.state import Peer
from .._core.rules import membership
from .._core.rules.membership import NotYetError
from .._host.etcd.datastore import View
from .._host.host import Host
from .._host.remote import health
from . import fetching

# The server that went before may need a moment to be seen as healthy.
_PATIENCE_SECONDS = 20


def ready_api_servers(host: Host, view: View, without: Collection[str]) -> list[Peer]:
    others = (each for each in view.server_list.control_plane if each.name not in without)
    return [each for each in others if health.api_is_ready(host, each.ip)]


def _check_api(host: Host, node: Peer, view: View) -> str:
    others = [each.name for each in view.server_list.control_plane if each.name != node.name]
    if not others:
        return "The cluster has one API server, so the API pauses while it restarts."
    if not ready_api_servers(host, view, [node.name]) and health.api_is_ready(host, node.ip):
        raise NotYetError.unchanged(
            f"It runs the only ready API server, because {', '.join(others)} is down.",
            "Bring that back, or remove it with remove_node, and run again.",
        )
    return ""


def check_pause(host: Host, node: Peer, view: View, *, etcd: bool, api: bool) -> list[str]:
    """Raise unless the cluster can spare those parts of `node` for a moment. Returns warnings."""

    def check() -> list[str]:
        warnings = []
        if etcd and node.has_etcd:
            warnings.append(membership.check_stop(fetching.etcd_members(host, view).probed(), node.peer_url))
        if api and node.has_control_plane:
            warnings.append(_check_api(host, node, view))
        return [each for each in warnings if each][:1]

    return host.clock.retry(check, NotYetError, _PATIENCE_SECONDS, pause=1)
