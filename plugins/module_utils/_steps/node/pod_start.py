"""The check that a node can start a pod. A Node that cannot is Ready all the same."""

from __future__ import annotations

from collections.abc import Iterator

from ..._host.host import Host
from ..._host.store.node_files import NodeState
from . import power_cut

REPAIR = "run site and, if that does not help, read `journalctl -u kubekeel-containerd` there"


def check(host: Host, node_state: NodeState) -> Iterator[str]:
    if not node_state.node.runs_pods:
        return
    # New pods start beside such a file. The pod that it belongs to never does again.
    for path in power_cut.emptied_cni_files(host)[:1]:
        yield f"{path} has lost its content, which keeps a pod from starting"
    # Another network's plugin would look the pod up in the API, which knows nothing of it.
    if fault := host.containers.trial_fault(own_network=node_state.trust.settings.cni == "builtin"):
        yield f"it cannot start a pod: {fault}"
