"""Make a node a blank host again. Packages and binaries stay."""

from __future__ import annotations

from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.outcome import Change
from ..._host.host import Host
from ..._host.linux import late_units, unit_links
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import on_node
from ..executor import Action, Report, Step, change
from . import node_data, standby

_LISTED = 10


def _stop_services(host: Host, node_state: NodeState) -> None:
    """Also ends the node's pods."""
    for stage in reversed(units.STAGES):
        host.systemd.act("stop", [units.service(name) for name in stage if name != units.CONTAINERD])
    if node_state.node.runs_pods:
        host.containers.end_all()
    for name in units.EVERY:
        unit_links.unlink(host, units.service(name))
    late_units.remove(host)
    host.systemd.reload_definitions()
    host.systemd.act("reset-failed", ["kubekeel-*"])


def _confirmed(host: Host, confirm: str) -> NodeState | None:
    node_state = node_files.load(host)
    if node_state is not None and confirm != node_state.trust.name:
        raise KeelError.unchanged(
            f"It belongs to the cluster {node_state.trust.name}.",
            "To delete its data and its snapshots, set keel_confirm to that name.",
        )
    return node_state


def _stop_api(host: Host, confirm: str) -> Step:
    _confirmed(host, confirm)
    unit = units.service(units.APISERVER)
    if host.systemd.statuses([unit])[unit].active:
        yield change("stop", unit, host.systemd.act, "stop", [unit])


def stop_api(host: Host, confirm: str) -> Step:
    """A server that is leaving hands its clients to the others while its etcd still works."""
    return on_node.locked(host, _stop_api(host, confirm))


def _delete(host: Host, places: node_data.Places) -> Report:
    left = node_data.delete(host.disk, places)
    listed = ", ".join(left[:_LISTED]) + (", ..." if left[_LISTED:] else "")
    warning = f"{host.system.hostname()} keeps what is mounted, or may not be this node's: {listed}"
    return Report(warnings=[warning] if left else [])


def _reset(host: Host, confirm: str) -> Step:
    node_state = _confirmed(host, confirm)
    pods = node_state is not None and node_state.node.runs_pods
    places = {**(node_data.of_pods() if pods else {}), **node_data.of_node(node_state)}
    deletions = [Change("delete", path) for path in node_data.in_use(host.disk, places)]
    yield Action(lambda: standby.retire(host))
    if node_state is not None:
        running = units.names(node_state.node, node_state.trust.settings)
        yield Action(
            lambda: _stop_services(host, node_state), [Change("stop", units.service(each)) for each in running]
        )
    if pods:
        yield Action(lambda: node_data.unmount_pods(host.disk))
    yield Action(lambda: _delete(host, places), deletions)


def run(host: Host, confirm: str) -> Step:
    return on_node.locked(host, _reset(host, confirm))
