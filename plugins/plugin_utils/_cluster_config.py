from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass

from ..module_utils._core.components.labels_and_taints import LabelsAndTaints
from ..module_utils._core.inputs import addons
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


def addon_lines(run: Run) -> Iterator[str]:
    done = run.result(ClusterConfigured)
    if done.addons and not run.check_mode:
        yield f"These add-ons work: {', '.join(done.addons)}."
    if done.ingress_addresses:
        yield f"The ingress answers at {' and '.join(done.ingress_addresses)}."
    if done.addons and addons.ALL in run.plan.shared.get("addons", ()) and addons.LOAD_BALANCER not in done.addons:
        yield "There is no load balancer, since keel_load_balancer_addresses is unset."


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
