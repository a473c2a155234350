"""Refuse a drain that would lose a pod or its data for good."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..._core import awaited
from ..._core.errors import UnreachableError
from ..._core.rules import evictions
from ..._host.host import Host
from ..._host.linux import pod_volumes
from ..._host.remote import kube
from ..._host.remote.kube import Object, RejectedError
from ..._host.store import node_files
from ..executor import Step, nothing
from . import draining

# A kubelet measures each volume every one to two minutes.
_MEASURE_SECONDS = 150


@dataclass(frozen=True)
class Drain:
    name: str
    # The operator has said that its pods and their data may go.
    discard: bool = False
    # These emptyDir volumes hold something. None means that nobody could look at the node's disk.
    filled: Collection[str] | None = None


def _measurements(host: Host, name: str) -> dict[str, Object]:
    summary = host.kube.get(f"{kube.NODES}/{name}/proxy/stats/summary") or {}
    return {
        f"{pod['podRef']['uid']}/{volume['name']}": volume
        for pod in summary.get("pods") or ()
        for volume in pod.get("volume", ())
    }


@awaited.during("waiting for the kubelet to measure the pods' volumes")
def _ask_kubelet(host: Host, name: str, keys: Collection[str]) -> tuple[set[str], set[str]]:
    """Returns the volumes that hold something, and those of which nothing is known.

    A measurement may be from before the pod's last write, so a volume counts as empty only by the next one.
    """
    filled, unseen, deadline = set(), set(keys), host.clock.monotonic() + _MEASURE_SECONDS
    with contextlib.suppress(UnreachableError, RejectedError):
        first = latest = _measurements(host, name) if unseen else {}
        while True:
            for key in unseen & set(latest):
                # The volume's own directory is one inode.
                if latest[key].get("inodesUsed", 0) > 1:
                    filled.add(key)
                if key in filled or latest[key].get("time") != first.get(key, {}).get("time"):
                    unseen.remove(key)
            if not unseen or host.clock.monotonic() > deadline:
                break
            host.clock.sleep(3)
            latest = _measurements(host, name)
    return filled, unseen


def losses(host: Host, drain: Drain, *, ends_all: bool) -> list[str]:
    """Returns a line for each pod. With `ends_all` the node shuts down or leaves, which ends unmanaged pods too."""
    pods = [] if drain.discard else evictions.at_stake(draining.pods_on(host, drain.name), ends_all=ends_all)
    filled = pod_volumes.filled(host.disk) if node_files.require(host).node.name == drain.name else drain.filled
    unseen: Collection[str] = ()
    if filled is None:
        filled, unseen = _ask_kubelet(host, drain.name, [key for pod in pods for key in evictions.empty_dirs(pod)])
    causes = {evictions.label(pod): "; ".join(evictions.losses(pod, filled, unseen)) for pod in pods}
    return [f"{label} on {drain.name}: {cause}" for label, cause in causes.items() if cause]


def require_no_loss(host: Host, drains: Sequence[Drain], *, ends_all: bool) -> None:
    if lost := [line for drain in drains for line in losses(host, drain, ends_all=ends_all)]:
        raise evictions.refusal(lost)


def run(host: Host, drains: Sequence[Drain], *, ends_all: bool) -> Step:
    node_files.require_server(host)
    require_no_loss(host, drains, ends_all=ends_all)
    yield from nothing()
