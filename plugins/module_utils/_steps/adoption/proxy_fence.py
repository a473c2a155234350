"""Keeps kubeadm's DaemonSet of kube-proxy off the nodes that run ours, and leaves its other pods running."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import TypeVar

from ..._core.errors import UnreachableError
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.store import node_files
from ..executor import Action, Step, change

T = TypeVar("T")

_PATH = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy"
_LABEL, _EARLIER = "kubekeel.cluster/adopted", "kubekeel.cluster/before-adoption"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def patiently(host: Host, call: Callable[[], T]) -> T:
    return host.clock.retry(call, UnreachableError, 60, pause=1)


def _set(host: Host, earlier: str | None, strategy: kube.Object, affinity: kube.Object | None) -> None:
    spec = {"updateStrategy": {"rollingUpdate": None, **strategy}, "template": {"spec": {"affinity": affinity}}}
    patiently(host, lambda: host.kube.patch(_PATH, {"metadata": {"annotations": {_EARLIER: earlier}}, "spec": spec}))


def put_up(host: Host) -> Step:
    found = patiently(host, lambda: host.kube.get(_PATH))
    if found is None or _EARLIER in found["metadata"].get("annotations", {}):
        return
    affinity = found["spec"]["template"]["spec"].get("affinity")
    terms = (affinity or {}).get("nodeAffinity", {}).get(_REQUIRED, {}).get("nodeSelectorTerms", [{}])
    unmarked = {"key": _LABEL, "operator": "DoesNotExist"}
    fenced = [{**term, "matchExpressions": [*term.get("matchExpressions", ()), unmarked]} for term in terms]
    earlier = json.dumps([found["spec"]["updateStrategy"], affinity])
    wanted = {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": fenced}}}
    yield change("keep", "kubeadm's kube-proxy off adopted nodes", _set, host, earlier, {"type": "OnDelete"}, wanted)


def take_down(host: Host) -> Step:
    found = patiently(host, lambda: host.kube.get(_PATH))
    if earlier := (found or {}).get("metadata", {}).get("annotations", {}).get(_EARLIER):
        strategy, affinity = json.loads(earlier)
        if affinity:
            # A merge patch removes only what it sets to null.
            own = affinity.get("nodeAffinity")
            affinity = {**affinity, "nodeAffinity": own and {_REQUIRED: None, **own}}
        yield change("restore", "the DaemonSet kube-proxy", _set, host, None, strategy, affinity)


def _label(api: kube.Kube, name: str, value: str | None) -> None:
    api.patch(f"{kube.NODES}/{name}", {"metadata": {"labels": {_LABEL: value}}})


def mark(host: Host, *, is_ours: bool) -> None:
    patiently(host, lambda: _label(host.kube.as_kubelet(), node_files.require(host).node.name, "" if is_ours else None))


def unmark_all(host: Host) -> None:
    for node in patiently(host, lambda: list(host.kube.items(kube.NODES, labelSelector=_LABEL))):
        patiently(host, functools.partial(_label, host.kube, node["metadata"]["name"], None))


def remove(host: Host) -> Step:
    if patiently(host, lambda: host.kube.get(_PATH)) is not None:
        yield change("delete", "the DaemonSet kube-proxy", patiently, host, lambda: host.kube.send("DELETE", _PATH))
    yield Action(lambda: unmark_all(host))
