"""An ephemeral agent that powers off drains itself and leaves. A kubelet may cordon its Node and evict its own pods."""

from __future__ import annotations

import logging

from ..._core.errors import KeelError, UnreachableError
from ..._core.model import protocol
from ..._core.model.protocol import Request
from ..._core.prose import first_few
from ..._core.rules import evictions
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote import kube
from ..._host.remote.kube import Kube, Object
from ..._host.store import node_files
from .. import fetching
from ..cluster import draining

_LOG = logging.getLogger(__name__)
# This file keeps the sync service from undoing the departure before the host is off.
UNDER_WAY = "/run/kubekeel-leaving"
_CORDONED = "kubekeel.cluster/leaving"
# Kubelet's own graceful shutdown has had its time before this, and systemd gives a stop 90 s.
_DRAIN_SECONDS, _LEAVE_SECONDS = 25, 15


def take_back(api: Kube, node: Object) -> None:
    """A node that could not tell the servers is back before they have missed it."""
    if _CORDONED in node["metadata"].get("annotations", {}):
        patch = {"metadata": {"annotations": {_CORDONED: None}}, "spec": {"unschedulable": None}}
        api.patch(f"{kube.NODES}/{node['metadata']['name']}", patch)


def _drain(host: Host, api: Kube, node: Object) -> None:
    name, deadline = node["metadata"]["name"], host.clock.monotonic() + _DRAIN_SECONDS
    if not node["spec"].get("unschedulable"):
        cordon = {"metadata": {"annotations": {_CORDONED: "true"}}, "spec": {"unschedulable": True}}
        api.patch(f"{kube.NODES}/{name}", cordon)
    while True:
        pods = (api.get(f"/api/v1/pods?fieldSelector=spec.nodeName%3D{name}", seconds=5) or {}).get("items") or ()
        left = [
            draining.evict(api, pod) for pod in pods if evictions.is_drained(pod) and host.clock.monotonic() < deadline
        ]
        if not left:
            return
        host.clock.sleep(1)
        if host.clock.monotonic() >= deadline:
            raise KeelError(f"after {_DRAIN_SECONDS} s, these are left: {first_few(left, 10)}")


def at_stop(host: Host) -> None:
    """systemd calls this before each stop of the sync service."""
    if not host.systemd.is_powering_off():
        return
    node_state, api = node_files.require(host), host.kube.as_kubelet()
    if not node_state.config.settings.node_ephemeral:
        return
    files.write(host.disk, UNDER_WAY, "")
    try:
        node = api.node(node_state.node.name, seconds=5)
        if draining.is_in_maintenance(node):
            _LOG.info("This node is in maintenance, so it stays in the cluster")
            return
        if node is not None:
            _drain(host, api, node)
    except KeelError as error:
        _LOG.warning("Leaving without a whole drain: %s", error)
    client, request = fetching.join_client(host, node_state), Request(node_state.node, node_files.password(host))
    try:
        host.clock.retry(lambda: client.ask(protocol.LEAVE, request), UnreachableError, _LEAVE_SECONDS, pause=1)
        _LOG.info("Left the cluster")
    except UnreachableError as error:
        _LOG.warning("No server could be told, so they remove this node after keel_ephemeral_timeout: %s", error)
    except KeelError as error:
        _LOG.warning("%s", error)
