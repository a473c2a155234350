from __future__ import annotations

import json
from dataclasses import dataclass

from ..module_utils._core.components.labels_and_taints import LabelsAndTaints
from ..module_utils._core.model import roles
from . import _charts, _manifests
from ._call import Options, call, the_cluster
from ._exports import Access
from ._run import Run


@dataclass(frozen=True)
class ClusterConfigured:
    changed: bool = False
    addons: tuple[str, ...] = ()
    ingress_addresses: tuple[str, ...] = ()


@call(ClusterConfigured, Access, about=the_cluster)
def configure_cluster(run: Run) -> Options:
    if not run.coordinator:
        return None
    paths = run.plan.given.get("manifests")
    nodes = [
        LabelsAndTaints(
            host.node_name, host.roles, host.given.get("node_labels", {}), host.given.get("node_taints", ())
        )
        for host in run.playing
        if roles.runs_pods(host.roles)
    ]
    manifests, skip = json.dumps(_manifests.read(paths)) if paths else None, run.option("_site_skips") or []
    return {"nodes": [] if "nodes" in skip else nodes, "manifests": manifests, "skip": skip, **_charts.options(run)}
