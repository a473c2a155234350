"""The API takes any NetworkPolicy, and the built-in pod network enforces none."""

from __future__ import annotations

import contextlib

from ..._core.errors import KeelError
from ..._core.model.stored_settings import ClusterSettings
from ..._host.remote.kube import Kube, Object

POLICIES = "/apis/networking.k8s.io/v1/networkpolicies"
DAEMON_SETS = "/apis/apps/v1/daemonsets"
# An enforcer's repository ends in one of these names. A mirror may have joined a name's parts with hyphens.
_ENFORCERS = (
    *("kube-network-policies", "kube-router", "calico-node", "cilium"),
    *("antrea-agent-ubuntu", "antrea-agent-ubi", "antrea-ubuntu", "antrea-ubi"),
)


def _is_enforcer(image: str) -> bool:
    """The same makers publish other images, such as cilium/tetragon, that enforce nothing."""
    *folders, last = image.partition("@")[0].split("/")
    repository = "-".join(["", *folders, last.partition(":")[0]])
    return repository.endswith(tuple(f"-{name}" for name in _ENFORCERS))


def _enforces(daemons: Object) -> bool:
    images = [each["image"] for each in daemons["spec"]["template"]["spec"]["containers"]]
    is_running = bool(daemons.get("status", {}).get("numberReady"))
    return is_running and any(map(_is_enforcer, images))


def are_ignored(api: Kube, settings: ClusterSettings) -> bool:
    """Returns False with another pod network, and while the API does not answer."""
    with contextlib.suppress(KeelError):
        if settings.cni == "builtin" and (api.get(f"{POLICIES}?limit=1", seconds=5) or {}).get("items"):
            return not any(map(_enforces, api.items(DAEMON_SETS)))
    return False
