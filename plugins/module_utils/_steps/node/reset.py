"""Make a node a blank host again. Packages and binaries stay, unless it is also uninstalled."""

from __future__ import annotations

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import Peer
from ..._core.outcome import Change
from ..._host.host import Host
from ..._host.linux import files, late_units, unit_links
from ..._host.store import node_files
from .. import on_node
from ..executor import Action, Report, Step, change
from . import host_firewall, node_data, salvage, standby, uninstall
from .salvage import Salvaged

_LISTED = 10


def _stop_services(host: Host, node: Peer) -> None:
    """Also ends the node's pods."""
    for stage in reversed(units.STAGES):
        host.systemd.act("stop", [units.service(name) for name in stage if name != units.CONTAINERD])
    if node.runs_pods:
        host.containers.end_all()
    for name in units.EVERY:
        unit_links.unlink(host, units.service(name))
    late_units.remove(host)
    host.systemd.reload_definitions()
    host.systemd.act("reset-failed", ["kubekeel-*"])


def _confirmed(host: Host, confirm: str) -> Salvaged | None:
    found = salvage.examine(host)
    name = "" if found is None else found.node_state.trust.name if found.node_state else found.identity.cluster_id
    if name and confirm != name:
        raise KeelError.unchanged(
            f"It belongs to the cluster {name}.", "To delete its data and its snapshots, set keel_confirm to that name."
        )
    return found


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
    files.remove(host.disk, layout.CONTAINERD_CONFIG)
    listed = ", ".join(left[:_LISTED]) + (", ..." if left[_LISTED:] else "")
    warning = f"{host.system.hostname()} keeps what is mounted, or may not be this node's: {listed}"
    return Report(warnings=[warning] if left else [])


def _reset(host: Host, confirm: str, uninstalls: bool) -> Step:
    found = _confirmed(host, confirm)
    pods = found is not None and found.identity.node.runs_pods
    places = {**(node_data.of_pods(host.disk) if pods else {}), **node_data.of_node(found)}
    deletions = [Change("delete", path) for path in node_data.in_use(host.disk, places)]
    yield Action(lambda: standby.retire(host))
    if found is not None:
        node = found.identity.node
        running = units.names(node, found.node_state.trust.settings if found.node_state else ClusterSettings())
        if not node_files.is_saved(host, found.identity):
            # An interrupted reset must still know what the host was.
            yield Action(lambda: node_files.save_identity(host, found.identity))
        yield Action(lambda: _stop_services(host, node), [Change("stop", units.service(each)) for each in running])
    if found is not None:
        yield from host_firewall.close(host, found)
    if pods:
        yield Action(lambda: node_data.unmount_pods(host.disk))
    yield Action(lambda: _delete(host, places), deletions)
    if uninstalls:
        yield from uninstall.run(host, was_node=found is not None)


def run(host: Host, confirm: str, *, uninstalls: bool = False) -> Step:
    return on_node.locked(host, _reset(host, confirm, uninstalls))
