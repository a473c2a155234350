from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ..errors import KeelError

Pod = Mapping[str, Any]

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_MIRROR = "kubernetes.io/config.mirror"


def label(pod: Pod) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def controller(pod: Pod) -> str:
    """Returns the kind of the owner that would replace the pod. Other owners only take it along when deleted."""
    return next((each["kind"] for each in pod["metadata"].get("ownerReferences", ()) if each.get("controller")), "")


def is_drained(pod: Pod) -> bool:
    """A drain passes over pods that have finished, and over those that belong to the node itself."""
    is_finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return not (is_finished or controller(pod) == "DaemonSet" or _MIRROR in pod["metadata"].get("annotations", {}))


def at_stake(pods: Sequence[Pod], *, ends_all: bool) -> list[Pod]:
    """Returns the pods that would end without consent. Unless `ends_all`, a pod without a controller stays."""
    return [
        pod
        for pod in pods
        if is_drained(pod)
        and (ends_all or controller(pod))
        and "deletionTimestamp" not in pod["metadata"]
        and pod["metadata"].get("annotations", {}).get(SAFE_TO_EVICT) != "true"
    ]


def empty_dirs(pod: Pod) -> dict[str, str]:
    """Returns the names of the emptyDir volumes on disk, by POD_UID/NAME."""
    return {
        f"{pod['metadata']['uid']}/{volume['name']}": volume["name"]
        for volume in pod["spec"].get("volumes", ())
        if "emptyDir" in volume and not volume["emptyDir"].get("medium")
    }


def losses(pod: Pod, filled: Collection[str], unseen: Collection[str]) -> Iterator[str]:
    """`filled` are the keys of the volumes that hold something, and `unseen` of those that may."""
    if not controller(pod):
        yield "no controller would bring it back"
    for key, name in empty_dirs(pod).items():
        if key in filled:
            yield f"its emptyDir {name} holds data"
        elif key in unseen:
            yield f"its emptyDir {name} may hold data, which its kubelet did not tell"


def refusal(lost: Sequence[str]) -> KeelError:
    listed = "".join(f"\n- {line}" for line in lost)
    return KeelError.unchanged(
        f"A drain would lose the following for good:{listed}\nNo pod was evicted.",
        "Save what you need, and delete those pods. Or say that they may go: each with "
        f"`kubectl annotate pod -n NAMESPACE NAME {SAFE_TO_EVICT}=true`, or all with keel_drain_discard=true.",
    )
