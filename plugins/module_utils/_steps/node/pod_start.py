"""A Node that cannot start a pod is Ready all the same."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core.errors import KeelError
from ..._core.model.findings import Finding, Kind
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.store.node_files import NodeState
from . import power_cut


def _pressures(host: Host, name: str) -> list[str]:
    """Under pressure, kubelet admits only critical pods. Another check reports an API that does not answer."""
    with contextlib.suppress(KeelError):
        node = host.kube.as_kubelet().node(name, 3) or {}
        return [each for each in ("DiskPressure", "PIDPressure") if kube.condition(node, each).get("status") == "True"]
    return []


def check(host: Host, node_state: NodeState) -> Iterator[Finding]:
    if not node_state.node.runs_pods:
        return
    for pressure in _pressures(host, node_state.node.name):
        yield Kind.PRESSURE.of(condition=pressure)
    # New pods start in spite of an emptied file, but the pod that it belongs to never does again.
    for path in power_cut.emptied_cni_files(host)[:1]:
        yield Kind.EMPTIED_FILE.of(path=path)
    if fault := host.containers.trial(node_state.trust.settings).fault:
        yield Kind.NO_POD_STARTS.of(error=fault)
