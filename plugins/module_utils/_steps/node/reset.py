"""Make a node a blank host again. Packages and binaries stay, unless it is also uninstalled."""

from __future__ import annotations

from collections.abc import Collection

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.model import state
from ..._core.model.settings import ClusterSettings
from ..._core.outcome import Change
from ..._core.prose import first_few
from ..._host.host import Host
from ..._host.linux import files, host_tools, late_units, runtime, unit_links
from ..._host.store import node_files
from .. import on_node
from ..addons import volumes
from ..executor import Action, Report, Step, change
from ..following import trial_unit
from ..restore import snapshot_moves
from . import container_data, host_firewall, node_data, salvage, standby, uninstall
from .salvage import Salvaged

_LISTED = 10


def _stop_services(host: Host) -> None:
    """containerd is left running, or is started, since only it can tell what it holds."""
    trial_unit.remove(host)
    for stage in reversed(units.STAGES):
        host.systemd.act("stop", [units.service(name) for name in stage if name != units.CONTAINERD])
    for name in units.EVERY:
        unit_links.disable(host, units.service(name))
    host.systemd.act("start", [units.service(units.CONTAINERD)])


def _remove_units(host: Host) -> None:
    host.systemd.act("stop", [units.service(units.CONTAINERD)])
    for name in units.EVERY:
        unit_links.unlink(host, units.service(name))
    late_units.remove(host)
    host_tools.forget(host)
    host.systemd.reload_definitions()
    host.systemd.act("reset-failed", ["kubekeel-*"])


def _confirmed(host: Host, confirm: str) -> Salvaged | None:
    found = salvage.examine(host)
    name = "" if found is None else found.node_state.trust.name if found.node_state else found.identity.cluster_id
    if name and confirm != name:
        raise KeelError.unchanged(
            f"It belongs to the cluster {name}.",
            "To delete its data and its automatic snapshots, set keel_confirm to that name.",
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


def _delete(host: Host, places: node_data.Places, named: Collection[str] = ()) -> Report:
    """Warns of what is left, unless it is `named` in the result."""
    left = [path for path in node_data.delete(host.disk, places) if path not in named]
    warning = f"{host.system.hostname()} keeps what is mounted, or may not be this node's: {first_few(left, _LISTED)}"
    return Report(warnings=[warning] if left else [])


def _deletions(host: Host, places: node_data.Places) -> list[Change]:
    return [Change("delete", path) for path in node_data.in_use(host.disk, places)]


def _remove_pods(host: Host, found: Salvaged) -> Step:
    joined = node_data.joined_at(host.disk)
    containers = container_data.plan(host, joined)
    # An adopted node's kubelet is older than its password.
    since = 0 if found.identity.origin == state.ADOPTED else joined
    places = {**node_data.of_pods(host.disk, since), **containers.places}
    deletions = _deletions(host, places)
    removal = [] if containers.images is None else [Change("remove", "the node's pods and images from containerd")]
    yield Action(lambda: container_data.end_pods(host, containers), removal)
    yield Action(lambda: node_data.unmount_pods(host.disk, places))
    yield Action(lambda: _delete(host, places), deletions)
    yield Report({"kept_in_containerd": containers.kept})
    if containers.kept:
        # Nothing else would run what is kept.
        yield from uninstall.unmask(host, runtime.STRAY_UNIT)


def _take_down(host: Host, found: Salvaged) -> Step:
    node = found.identity.node
    running = units.names(node, found.node_state.trust.settings if found.node_state else ClusterSettings())
    if not node_files.is_saved(host, found.identity):
        # An interrupted reset must still know what the host was.
        yield Action(lambda: node_files.save_identity(host, found.identity))
    yield Action(lambda: _stop_services(host), [Change("stop", units.service(each)) for each in running])
    # It ends with the pod network.
    if host.systemd.statuses([tunnel := units.service(units.WIREGUARD)])[tunnel].active:
        yield Change("stop", tunnel)
    yield from host_firewall.close(host, found)
    if node.runs_pods:
        yield from _remove_pods(host, found)
    yield Action(lambda: _remove_units(host))
    for path in node_data.key_files(host):
        yield change("delete", str(path), files.remove, host.disk, path)


def _reset(host: Host, confirm: str, uninstalls: bool) -> Step:
    found = _confirmed(host, confirm)
    places = node_data.with_snapshots(host.disk, found)
    deletions, kept = _deletions(host, places), [str(path) for path in snapshot_moves.movable(host, found)]
    yield Report({"kept_snapshots": kept, "kept_in_containerd": [], "kept_volumes": volumes.on_disk(host.disk)})
    yield Action(lambda: standby.retire(host))
    if found is not None:
        yield from _take_down(host, found)
    in_memory = (
        layout.CONTAINERD_CONFIG,
        layout.POD_RESOLV_CONF,
        layout.REVOKED,
        layout.TASK_SOCKET,
        layout.BALANCER_STATE,
    )
    yield Action(lambda: files.remove(host.disk, *in_memory))
    yield Action(lambda: _delete(host, places, kept), deletions)
    if uninstalls:
        yield from uninstall.run(host, was_node=found is not None)


def run(host: Host, confirm: str, *, uninstalls: bool = False) -> Step:
    return on_node.locked(host, _reset(host, confirm, uninstalls))
