from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from ..._core import awaited
from ..._core.errors import KeelError, UnreachableError
from ..._core.prose import first_few
from ..._core.rules import evictions
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Kube, Object, RejectedError
from ..._host.store import node_files
from . import dns_pods

T = TypeVar("T")

_CORDONED = "kubekeel.cluster/cordoned"
# This value of the annotation keeps every other playbook from lifting the cordon.
MAINTENANCE = "maintain"
# A rollout sets these on a node that it drains, and on one that is off and behind.
ROLLOUT, _HELD_BACK = "rollout", "behind"
_CONTROLLERS_LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager"
LEADER_SECONDS = 90
_PASSING_SECONDS = 60


class NoLeaderError(KeelError):
    """No controller manager renews its Lease."""


def pods_on(host: Host, name: str) -> list[Object]:
    """An agent may list only its own pods."""
    api = host.kube if node_files.require(host).node.is_server else host.kube.as_kubelet()

    def listed() -> list[Object]:
        return list(api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}"))

    return host.clock.retry(listed, UnreachableError, _PASSING_SECONDS, pause=1)


def evict(api: Kube, pod: Object) -> str:
    """Returns what holds the pod back."""
    metadata = {"name": pod["metadata"]["name"], "namespace": pod["metadata"]["namespace"]}
    label = evictions.label(pod)
    try:
        if "deletionTimestamp" not in pod["metadata"]:
            path = kube.path_of({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
            api.send("POST", f"{path}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata})
    except kube.TooManyRequestsError:
        return f"{label} (its disruption budget allows no eviction)"
    except (UnreachableError, RejectedError) as error:
        return f"{label} ({error})"
    return f"{label} (it has not ended)"


def is_cordoned_by_us(node: Object | None) -> bool:
    return node is not None and _CORDONED in node["metadata"].get("annotations", {})


def _has_cordon(node: Object | None, *marks: str) -> bool:
    mark = node and node["metadata"].get("annotations", {}).get(_CORDONED)
    return bool(node and mark in marks and node["spec"].get("unschedulable"))


def is_in_maintenance(node: Object | None) -> bool:
    return _has_cordon(node, MAINTENANCE)


def is_held_back(node: Object | None) -> bool:
    return _has_cordon(node, _HELD_BACK)


def is_cordoned_for_rollout(node: Object | None) -> bool:
    return _has_cordon(node, ROLLOUT, _HELD_BACK)


def cordon(api: Kube, node: Object, mark: str, **conditions: str) -> None:
    """A cordon that is there keeps its owner, unless maintenance takes over one of ours."""
    if not node["spec"].get("unschedulable") or (mark == MAINTENANCE and is_cordoned_by_us(node)):
        patch = {"metadata": {"annotations": {_CORDONED: mark}, **conditions}, "spec": {"unschedulable": True}}
        api.patch(f"{kube.NODES}/{node['metadata']['name']}", patch)


def cordon_patiently(host: Host, node: Object, mark: str) -> None:
    host.clock.retry(lambda: cordon(host.kube, node, mark), UnreachableError, _PASSING_SECONDS, pause=1)


def hold_back(api: Kube, node: Object) -> None:
    """It is rejected if the Node has changed since it was read."""
    cordon(api, node, _HELD_BACK, resourceVersion=node["metadata"]["resourceVersion"])


def uncordon(api: Kube, name: str, *, ends_maintenance: bool = False) -> bool:
    """A cordon that an operator has set stays."""
    node = api.node(name)
    if not is_cordoned_by_us(node) or (is_in_maintenance(node) and not ends_maintenance):
        return False
    api.patch(f"{kube.NODES}/{name}", {"metadata": {"annotations": {_CORDONED: None}}, "spec": {"unschedulable": None}})
    return True


@awaited.during("waiting for a controller manager to lead")
def await_controllers(host: Host, seconds: int = LEADER_SECONDS) -> None:
    """After a restart the controller manager has no leader for a while, and evicted pods would stay in Services."""

    def renewed() -> str | None:
        lease = host.kube.get(_CONTROLLERS_LEASE)
        return None if lease is None else str(lease["spec"].get("renewTime"))

    # Without an election, a Lease that is there is left from earlier.
    if node_files.require(host).config.settings.controller_manager_args.get("leader-elect") == ("false",):
        return
    first, deadline = renewed(), host.clock.monotonic() + seconds
    while first is not None and renewed() == first:
        if host.clock.monotonic() > deadline:
            raise NoLeaderError(
                "No controller manager is at work, so no pod was evicted. Run site, and then this again."
            )
        host.clock.sleep(0.25)


@awaited.during("waiting to see whether the node's kubelet renews its Lease")
def has_heartbeat(host: Host, name: str) -> bool:
    """A Node stays Ready for most of a minute after its host has died, and a firewall can make a live one look dead.

    Only a kubelet that runs renews its Lease, so this waits for that, for as long as the Lease lasts.
    """

    def lease() -> Object:
        return dict((host.kube.get(f"{kube.NODE_LEASES}/{name}") or {}).get("spec", {}))

    first = lease()
    deadline = host.clock.monotonic() + first.get("leaseDurationSeconds", 0)
    while lease() == first:
        if host.clock.monotonic() > deadline or not kube.is_ready(host.kube.node(name) or {}):
            return False
        host.clock.sleep(1)
    return True


def going(pods: Sequence[Object], *, unmanaged: bool = False) -> set[str]:
    """As with kubectl, only the pods of this moment count: a replacement may well be bound to this same node."""
    return {
        pod["metadata"]["uid"] for pod in pods if evictions.is_drained(pod) and (unmanaged or evictions.controller(pod))
    }


def evict_all(api: Kube, pods: Sequence[Object], uids: Collection[str]) -> list[str]:
    """Asks once for each of the pods with those uids, and returns those that are still there."""
    return [evict(api, pod) for pod in pods if pod["metadata"]["uid"] in uids and evictions.is_drained(pod)]


def overdue(name: str, seconds: int, left: Sequence[str]) -> KeelError:
    return KeelError(
        f"{name} was not drained within {seconds} s, and stays in service. Left: {first_few(left, 10)}. "
        "Make room for those pods or relax their budget, or raise keel_drain_timeout."
    )


def drain(host: Host, node: Object, seconds: int, *, unmanaged: bool, mark: str = "true") -> None:
    """Pods that no controller would bring back go too only if `unmanaged`."""
    api, name = host.kube, node["metadata"]["name"]

    def patiently(call: Callable[[], T]) -> T:
        return host.clock.retry(call, UnreachableError, _PASSING_SECONDS, pause=1)

    patiently(lambda: await_controllers(host))
    cordon_patiently(host, node, mark)
    dns_pods.move_off(host, name, seconds)
    deadline, pods = host.clock.monotonic() + seconds, pods_on(host, name)
    uids = going(pods, unmanaged=unmanaged)
    with awaited.during(f"draining {name} for up to {seconds} s") as note:
        while left := evict_all(api, pods, uids):
            if host.clock.monotonic() > deadline:
                patiently(lambda: uncordon(api, name, ends_maintenance=not is_in_maintenance(node)))
                raise overdue(name, seconds, left)
            note(f"{len(left)} left: {', '.join(left[:3])}")
            host.clock.sleep(1)
            pods = pods_on(host, name)
