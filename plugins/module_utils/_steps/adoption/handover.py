from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection
from dataclasses import replace

from ..._core import layout
from ..._core.adoption.found import Found
from ..._core.components import catalog, units
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError
from ..._core.pki import node_certificates
from ..._host.adoption import stash
from ..._host.host import Host
from ..._host.linux import unit_links
from ..._host.store import node_files
from .. import fetching
from ..executor import Action, Step
from ..node import converge, host_firewall, target
from ..node.gate import Gate
from ..node.wanted import Wanted

KUBELET, CONTAINERD, ETCD_UNIT = "kubelet.service", "containerd.service", "etcd.service"
# The pods are stopped in this order.
POD_NAMES = {
    units.SCHEDULER: "kube-scheduler",
    units.CONTROLLER_MANAGER: "kube-controller-manager",
    units.APISERVER: "kube-apiserver",
    units.DATASTORE: "etcd",
}
# These units can run while kubeadm's components do.
BESIDE = (units.BOOT, units.BALANCER, units.JOIN)


def server_units(found: Found) -> list[str]:
    return [name for name in POD_NAMES if name in found.manifests or (name == units.DATASTORE and found.etcd_unit)]


def is_out_of_the_way(host: Host, found: Found, name: str) -> bool:
    return (
        not host.disk.exists(found.manifests[name])
        if name in found.manifests
        else stash.is_masked(host, found.etcd_unit)
    )


def has_begun(host: Host, found: Found) -> bool:
    return any(is_out_of_the_way(host, found, name) for name in server_units(found))


def within(host: Host, seconds: float, condition: Callable[[], bool]) -> bool:
    def check() -> None:
        if not condition():
            raise UnreachableError

    with contextlib.suppress(UnreachableError):
        host.clock.retry(check, UnreachableError, seconds, pause=0.2)
        return True
    return False


def is_listening(host: Host, name: str) -> bool:
    port, ip = catalog.BY_NAME[name].ports[0], node_files.require(host).node.ip
    return any(host.network.is_open(each, port) for each in (layout.LOOPBACK, ip))


def end_pod(host: Host, found: Found, name: str) -> None:
    """Kubelet stops the pod first, since a second signal would cut its last requests short."""
    pod, signal = f"{POD_NAMES[name]}-{found.node_name}", host.containers.signal_pod
    if not signal(pod):
        return
    if not within(host, 10, lambda: not is_listening(host, name)):
        signal(pod, "TERM")
        within(host, 30, lambda: not is_listening(host, name))
    # An API server would wait a minute for its watches.
    if not within(host, 3, lambda: not signal(pod)) and not within(host, 30, lambda: not signal(pod, "KILL")):
        raise KeelError(f"The pod {pod} does not end. Stop it, and run again.")


def start_ours(host: Host, revision: Revision, names: Collection[str], seconds: int) -> Step:
    """A unit that runs already is left for a later update, which has the gates."""
    todo = converge.plan(host, revision)
    todo = replace(
        todo,
        start=tuple(name for name in todo.start if name in names),
        restart=(),
        images=todo.images if units.CONTAINERD in names else (),
        reload_balancer=todo.reload_balancer and units.BALANCER in names,
    )
    yield converge.action(host, todo, Gate(seconds))
    # A killed run may have started units, and not seen them healthy.
    yield Action(
        lambda: Gate(seconds).wait(host, [name for name in revision.units if name in names and name not in todo.start])
    )


def revision_of(host: Host, wanted: Wanted) -> Revision:
    node_state = node_files.require(host)
    node, view = node_state.node, fetching.cached(node_state)
    if node.is_server:
        return target.of_server(host, node_state, view, wanted)
    return target.of_agent(host, node_state, view, node_certificates.kept(node, view.record, node_state.files), wanted)


def start_beside(host: Host, wanted: Wanted, seconds: int) -> Step:
    """Returns the revision that the node is to run."""
    yield from host_firewall.open_to_servers(host, node_files.require(host), wanted.settings)
    revision = revision_of(host, wanted)
    yield from start_ours(host, revision, BESIDE, seconds)
    return revision


def stop_ours(host: Host, *names: str) -> None:
    for unit in map(units.service, names):
        unit_links.disable(host, unit)
        host.systemd.act("stop", [unit])
        unit_links.unlink(host, unit)
    host.systemd.reload_definitions()
    host.systemd.act("reset-failed", list(map(units.service, names)))
