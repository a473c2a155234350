"""The check that a node can start a pod. A Node that cannot is Ready all the same."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core.errors import KeelError
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.store.node_files import NodeState
from . import power_cut

REPAIR = "remove that cause; `journalctl -u kubekeel-containerd -u kubekeel-kubelet` there tells more"


def _pressures(host: Host, name: str) -> list[str]:
    """Under these, kubelet admits only critical pods. An API that does not answer is another check's to report."""
    with contextlib.suppress(KeelError):
        node = host.kube.as_kubelet().node(name, 3) or {}
        return [each for each in ("DiskPressure", "PIDPressure") if kube.condition(node, each).get("status") == "True"]
    return []


def check(host: Host, node_state: NodeState) -> Iterator[str]:
    if not node_state.node.runs_pods:
        return
    for pressure in _pressures(host, node_state.node.name):
        yield f"its kubelet admits no pod under {pressure}, which by default ends five minutes after room is made"
    # New pods start beside such a file. The pod that it belongs to never does again.
    for path in power_cut.emptied_cni_files(host)[:1]:
        yield f"{path} has lost its content, which keeps a pod from starting"
    # Another network's plugin would look the pod up in the API, which knows nothing of it.
    if fault := host.containers.trial_fault(own_network=node_state.trust.settings.cni == "builtin"):
        yield f"it cannot start a pod: {fault}"
