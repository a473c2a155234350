"""Make a node a blank host again. Packages and binaries stay."""

from __future__ import annotations

import socket

from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.outcome import Change, Outcome
from ..._host.linux import containers, files, late_units, pod_network, systemd
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from . import node_data, standby

_LISTED = 10


def stop_services(own: NodeState) -> None:
    """Also ends the node's pods."""
    for stage in reversed(units.STAGES):
        systemd.act("stop", [units.service(name) for name in stage if name != units.CONTAINERD])
    if own.node.runs_pods:
        containers.kill_all()
        pod_network.tear_down()
    for name in units.EVERY:
        systemd.unlink(units.service(name))
    late_units.remove()
    systemd.reload_definitions()
    systemd.act("reset-failed", ["kubekeel-*"])


def _check(own: NodeState | None, confirm: str) -> None:
    if own is not None and confirm != own.trust.name:
        raise KeelError.unchanged(
            f"It belongs to the cluster {own.trust.name}.",
            "To delete its data and its snapshots, set keel_confirm to that name.",
        )


def stop_api(confirm: str, *, dry_run: bool) -> Outcome:
    """A server that is leaving hands its clients to the others while its etcd still works."""
    with files.node_lock(dry_run=dry_run):
        _check(node_files.load(), confirm)
        running = [unit for unit, status in systemd.statuses([units.service(units.APISERVER)]).items() if status.active]
        if not dry_run:
            systemd.act("stop", running)
    return Outcome(tuple(Change("stop", unit) for unit in running))


def run(confirm: str, *, dry_run: bool) -> Outcome:
    with files.node_lock(dry_run=dry_run):
        own = node_files.load()
        _check(own, confirm)
        pods = own is not None and own.node.runs_pods
        places = {**(node_data.of_pods() if pods else {}), **node_data.of_node(own)}
        paths, left = node_data.in_use(places), []
        running = units.names(own.node, own.trust.settings) if own else ()
        if not dry_run:
            standby.retire()
            if own is not None:
                stop_services(own)
            if pods:
                node_data.unmount_pods()
            left = node_data.delete(places)
    stops = (Change("stop", units.service(name)) for name in running)
    listed = ", ".join(left[:_LISTED]) + (", ..." if left[_LISTED:] else "")
    warning = f"{socket.gethostname()} keeps what is mounted, or may not be this node's: {listed}"
    return Outcome((*stops, *(Change("delete", path) for path in paths)), warnings=(warning,) if left else ())
