"""Take a node's pods and images out of containerd, and leave what others keep there."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError
from ..._core.rules import leftovers
from ..._core.rules.leftovers import Contents
from ..._host.host import Host
from ..._host.linux import files, runtime
from .node_data import Places

_DATA, _CRI = ("io.containerd.*", "tmpmounts"), "io.containerd.grpc.v1.cri"
_RETRY_SECONDS = 15


@dataclass(frozen=True)
class Plan:
    # These may be deleted once containerd has stopped.
    places: Places
    kept: list[str]
    # The node's images are listed only if containerd also holds things of others. Otherwise its whole directory goes.
    images: list[str] | None = None


def _contents(host: Host) -> Contents | None:
    unit = units.service(units.CONTAINERD)
    with contextlib.suppress(KeelError):
        if host.systemd.statuses([unit])[unit].active:
            return host.clock.retry(host.container_store.contents, KeelError, _RETRY_SECONDS)
    return None


def _in_use(host: Host, root: str, joined: float) -> Plan:
    contents = _contents(host)
    if contents is None and files.matching(host.disk, root, _DATA):
        return Plan({}, [f"all of {root}, since containerd does not run and cannot tell whose it is"])
    if contents is not None and (others := leftovers.of_others(contents, joined)):
        of_pods: Places = {
            f"{folder}/{_CRI}": ("containers", "sandboxes") for folder in (root, layout.CONTAINERD_STATE)
        }
        return Plan(of_pods, others, leftovers.images_of_node(contents, joined))
    return Plan({root: _DATA, layout.CONTAINERD_STATE: ("*",)}, [])


def plan(host: Host, joined: float) -> Plan:
    """A node with another data directory may have used the usual one first, or that may never have been the node's."""
    root, usual = runtime.root(host.disk), layout.CONTAINERD_DATA
    found = _in_use(host, root, joined)
    if host.disk.resolve(root) == host.disk.resolve(usual):
        return found
    if any(host.disk.info(path).modified < joined for path in files.matching(host.disk, usual, _DATA)):
        return Plan(found.places, [*found.kept, f"all of {usual}, which is older than the node"], found.images)
    return Plan({**found.places, usual: _DATA}, found.kept, found.images)


def end_pods(host: Host, todo: Plan) -> None:
    """Also stops containerd. The containers of others run on."""
    if todo.images is None:
        host.containers.end_all()
        return
    # containerd clears up after the killed pods at the same time, and may get to one of them first.
    host.clock.retry(host.container_store.remove_pods, KeelError, _RETRY_SECONDS)
    host.container_store.remove_images(todo.images)
    host.container_store.stop()
