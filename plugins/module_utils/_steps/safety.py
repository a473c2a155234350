"""The gates in front of taking a server down, for a restart, a reboot or for good."""

from __future__ import annotations

from collections.abc import Collection

from .._core.model.state import Peer
from .._core.rules import membership
from .._core.rules.membership import NotYetError
from .._host.etcd.datastore import View
from .._host.linux import commands
from .._host.remote import health
from . import fetching

# The server that went before may need a moment to be seen as healthy.
_PATIENCE_SECONDS = 20


def ready_api_servers(view: View, without: Collection[str]) -> list[Peer]:
    return [each for each in view.directory.control_plane if each.name not in without and health.api_is_ready(each.ip)]


def _check_api(node: Peer, view: View) -> str:
    others = [each.name for each in view.directory.control_plane if each.name != node.name]
    if not others:
        return "The cluster has one API server, so the API pauses while it restarts."
    if not ready_api_servers(view, [node.name]) and health.api_is_ready(node.ip):
        raise NotYetError.unchanged(
            f"It runs the only ready API server, because {', '.join(others)} is down.",
            "Bring that back, or remove it with remove_node, and run again.",
        )
    return ""


def check_pause(node: Peer, view: View, *, etcd: bool, api: bool) -> tuple[str, ...]:
    """Raise unless the cluster can spare those parts of `node` for a moment. Returns warnings."""

    def check() -> tuple[str, ...]:
        told = (
            membership.check_stop(fetching.etcd_members(view).probed(), node.peer_url)
            if etcd and node.has_etcd
            else "",
            _check_api(node, view) if api and node.has_control_plane else "",
        )
        return tuple(each for each in told if each)[:1]

    return commands.retry(check, NotYetError, _PATIENCE_SECONDS, pause=1)
