"""Starts a pod on each of some nodes. Another network's plugin gives no address to a pod that the API does not know."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Sequence

from ..._core import awaited
from ..._core.errors import KeelError, UnreachableError
from ..._core.rules import evictions
from ..._host.host import Host
from ..._host.remote.kube import Object, RejectedError
from ..._host.store import node_files

_NAMESPACE, _LABEL = "kube-system", "kubekeel.cluster/network-trial"
_PODS = f"/api/v1/namespaces/{_NAMESPACE}/pods"
_AT_ONCE, _SECONDS = 100, 120
_NOBODY = 65534


def manifest(node: str, image: str, stamp: str) -> Object:
    """It passes the restricted Pod Security Standard. It gets its address before its image is looked for."""
    security = {
        **{"runAsNonRoot": True, "runAsUser": _NOBODY, "allowPrivilegeEscalation": False},
        **{"capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    name = f"kubekeel-network-trial-{hashlib.sha256(f'{node} {stamp}'.encode()).hexdigest()[:10]}"
    return {
        **{"apiVersion": "v1", "kind": "Pod"},
        "metadata": {
            **{"name": name, "namespace": _NAMESPACE},
            **{"labels": {_LABEL: "true"}, "annotations": {evictions.SAFE_TO_EVICT: "true"}},
        },
        "spec": {
            **{"nodeName": node, "tolerations": [{"operator": "Exists"}], "automountServiceAccountToken": False},
            **{"terminationGracePeriodSeconds": 0, "activeDeadlineSeconds": 5 * _SECONDS},
            "containers": [{"name": "pause", "image": image, "imagePullPolicy": "Never", "securityContext": security}],
        },
    }


def _listed(host: Host) -> list[Object]:
    return list(host.kube.items(_PODS, labelSelector=_LABEL))


def _delete(host: Host) -> None:
    for pod in _listed(host):
        host.kube.send("DELETE", f"{_PODS}/{pod['metadata']['name']}")


def _why(host: Host, pod: Object) -> str:
    about = f"involvedObject.name={pod['metadata']['name']}"
    events = host.kube.items(f"/api/v1/namespaces/{_NAMESPACE}/events", fieldSelector=about)
    warnings = [each.get("message", "") for each in events if each.get("type") == "Warning"]
    return str(pod.get("status", {}).get("message") or "".join(warnings[-1:]) or "its kubelet has not started it")[:400]


def _try(host: Host, nodes: Sequence[str], image: str) -> dict[str, str]:
    wanted = {node: manifest(node, image, host.clock.stamp()) for node in nodes}
    for node, pod in wanted.items():
        try:
            host.kube.send("POST", _PODS, pod)
        except RejectedError as error:
            return {node: str(error)}
    deadline = host.clock.monotonic() + _SECONDS
    with awaited.during("waiting for a trial pod to get an address") as note:
        while wanted and host.clock.monotonic() < deadline:
            note(f"on {', '.join(wanted)}")
            host.clock.sleep(1)
            with contextlib.suppress(UnreachableError):
                listed = {pod["metadata"]["name"]: pod for pod in _listed(host)}
                latest = {node: listed.get(pod["metadata"]["name"], pod) for node, pod in wanted.items()}
                wanted = {node: pod for node, pod in latest.items() if not pod.get("status", {}).get("podIP")}
    return {node: _why(host, pod) for node, pod in wanted.items()}


def failures(host: Host, nodes: Sequence[str]) -> dict[str, str]:
    """Says for some nodes why a new pod gets no address there. It is empty only if one has got one on each."""
    image = node_files.require(host).config.settings.pause_image
    for first in range(0, len(nodes), _AT_ONCE):
        try:
            if failed := _try(host, nodes[first : first + _AT_ONCE], image):
                return failed
        finally:
            # This also takes those of a run that was killed.
            with contextlib.suppress(KeelError):
                _delete(host)
    return {}
