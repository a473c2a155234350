"""Move CoreDNS's pods, so that they are on different nodes and one of them always answers.

There is no disruption budget: it would stop `kubectl drain` of a small cluster for good, and the API refuses every
eviction of a pod that two budgets cover.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from ..._core import awaited
from ..._core.errors import KeelError, UnreachableError
from ..._core.rules import placement
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Kube, Object

DEPLOYMENT = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
PODS = "/api/v1/namespaces/kube-system/pods"
SELECTOR = "k8s-app=kube-dns"
_RELIED_ON, _SPREADING = "kubekeel.cluster/relied-on", "kubekeel.cluster/spreading"
START_SECONDS = 60
_FIRST_PAUSE, _LONGEST_PAUSE = 20, 3600


@dataclass(frozen=True)
class _Attempt:
    """An attempt is noted on the pod that stays, so that a pod which fits nowhere else is not evicted for ever."""

    layout: str = ""
    at: float = 0
    pause: float = 0


def _attempt_on(pod: Object) -> _Attempt:
    with contextlib.suppress(KeyError, TypeError, ValueError):
        noted = json.loads(pod["metadata"]["annotations"][_SPREADING])
        return _Attempt(noted["layout"], float(noted["at"]), float(noted["pause"]))
    return _Attempt()


def _is_replaced_if_evicted(pod: Object) -> bool:
    owners = {each["kind"] for each in pod["metadata"].get("ownerReferences", ())}
    has_ended = "deletionTimestamp" in pod["metadata"] or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return "ReplicaSet" in owners and not has_ended


def _pods(api: Kube) -> list[Object]:
    """The oldest comes first."""
    found = filter(_is_replaced_if_evicted, api.items(PODS, labelSelector=SELECTOR))
    return sorted(found, key=lambda pod: (pod["metadata"].get("creationTimestamp", ""), pod["metadata"]["name"]))


def _note(api: Kube, pod: Object, notes: Mapping[str, str | None]) -> bool:
    """It fails if the pod has changed since it was read."""
    metadata = {"resourceVersion": pod["metadata"]["resourceVersion"], "annotations": notes}
    return api.patch(f"{PODS}/{pod['metadata']['name']}", {"metadata": metadata}) is not None


def _evict(api: Kube, going: Object, staying: Object, notes: Mapping[str, str]) -> None:
    """Two drains at once may each count on the other's pod. The write to that pod makes the other's eviction fail."""
    if _note(api, staying, {_RELIED_ON: staying["metadata"]["resourceVersion"], **notes}):
        name, version = going["metadata"]["name"], going["metadata"]["resourceVersion"]
        eviction = {
            **{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name, "namespace": "kube-system"}},
            "deleteOptions": {"preconditions": {"resourceVersion": version}},
        }
        api.send("POST", f"{PODS}/{name}/eviction", eviction)


def _move_one_off(api: Kube, node: str) -> bool:
    """Returns whether there is more to do, or to wait for."""
    pods = _pods(api)
    ready = [pod for pod in pods if kube.is_ready(pod)]
    going = next((pod for pod in ready if pod["spec"]["nodeName"] == node), None)
    if going is None:
        return False
    if others := [pod for pod in ready if pod is not going]:
        _evict(api, going, min(others, key=lambda pod: pod["spec"]["nodeName"] == node), {})
        return True
    is_coming = any(kube.condition(pod, "PodScheduled").get("status") != "False" for pod in pods if pod is not going)
    return is_coming or len(pods) < (api.get(DEPLOYMENT) or {}).get("spec", {}).get("replicas", 0)


def move_on(host: Host, node: str) -> bool:
    """Takes one step of `move_off`, and returns whether another is needed."""
    with contextlib.suppress(KeelError):
        return _move_one_off(host.kube, node)
    return True


@awaited.during("waiting for CoreDNS to answer from another node")
def move_off(host: Host, node: str, seconds: float) -> None:
    """Evicts a cordoned node's pods while another answers. The last waits for its replacement, if one can start.

    It never fails, and leaves to the drain what it could not move in time.
    """
    deadline = host.clock.monotonic() + min(seconds, START_SECONDS)
    while host.clock.monotonic() < deadline and move_on(host, node):
        host.clock.sleep(0.5)


def _hosts_for(api: Kube, pod: Object) -> list[Object]:
    return [node for node in api.items(kube.NODES) if kube.is_ready(node) and placement.admits(node, pod)]


def _spread_from(host: Host, crowd: list[Object], layout: object) -> bool:
    digest, now = hashlib.sha256(repr(layout).encode()).hexdigest()[:16], host.clock.now()
    last = _attempt_on(crowd[0])
    if last.layout == digest and now < last.at + last.pause:
        return False
    pause = min(2 * last.pause, _LONGEST_PAUSE) if last.layout == digest else _FIRST_PAUSE
    _evict(host.kube, crowd[-1], crowd[0], {_SPREADING: json.dumps(asdict(_Attempt(digest, now, pause)))})
    return True


def spread(host: Host) -> bool:
    """Evicts one pod from the fullest node, if another has two fewer. Returns whether a move is under way."""
    api, pods = host.kube, _pods(host.kube)
    wanted = (api.get(DEPLOYMENT) or {}).get("spec", {}).get("replicas") if pods else None
    if len(pods) != wanted or not all(map(kube.is_ready, pods)):
        return any(host.clock.now() < _attempt_on(pod).at + START_SECONDS for pod in pods)
    counts = Counter(pod["spec"]["nodeName"] for pod in pods)
    ((fullest, most),) = counts.most_common(1)
    nodes = _hosts_for(api, pods[-1]) if most > 1 else []
    if emptier := [node for node in nodes if counts[node["metadata"]["name"]] <= most - 2]:
        if all(map(placement.is_returning, emptier)):
            return True
        crowd = [pod for pod in pods if pod["spec"]["nodeName"] == fullest]
        return _spread_from(host, crowd, (sorted(counts.items()), [node["metadata"]["name"] for node in emptier]))
    for pod in (each for each in pods if _attempt_on(each).layout):
        _note(api, pod, {_SPREADING: None})
    return False


def settle(host: Host) -> None:
    """Does at once what a server's sync service would soon do, so that a playbook ends with the pods spread."""

    def require_rest() -> None:
        if spread(host):
            raise UnreachableError("CoreDNS's pods are moving")

    with contextlib.suppress(KeelError):
        host.clock.retry(require_rest, KeelError, START_SECONDS, pause=0.5)
