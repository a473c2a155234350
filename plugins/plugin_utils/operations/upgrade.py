"""Move the cluster to other versions of Kubernetes, etcd and containerd."""

from __future__ import annotations

import functools
from dataclasses import replace

from ...module_utils._core.errors import refuse_all
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules import dropped_settings, preflight, upgrading
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .. import _selection
from .._operation import RUN_STATUS, Operation
from .._registered import UPGRADE, Registered


def _outdated(component: str, run: Registered) -> list[InventoryHost]:
    """A node whose last change has not passed its gate counts too."""
    target = run.plan.versions
    if component == "kubelet" and run.of_cluster(UPGRADE).get("behind"):
        return []
    found = []
    for host in _selection.joined(run):
        state = host.membership
        applies, done = {
            "etcd": (state.node.has_etcd, state.running.etcd == target.etcd),
            "control_plane": (state.node.is_server, state.running.kubernetes == target.kubernetes),
            "kubelet": (
                state.node.runs_pods,
                (state.kubelet_version, state.runtime) == (target.kubernetes, host.runtime),
            ),
        }[component]
        if applies and (state.on_trial or not done):
            found.append(host)
    return found


def _target_version(run: Registered, component: str) -> str:
    return run.plan.versions.etcd if component == "etcd" else run.plan.versions.kubernetes


def _target_runtime(run: Registered) -> dict[str, str]:
    host = run.require_host()
    return {**host.runtime, **({"pause_image": host.given["pause_image"]} if "pause_image" in host.given else {})}


def _dropped(draft: Draft, plan: Plan) -> list[str]:
    """The default images may be out of the nodes' reach."""
    server = next(host for host in draft.hosts if host.name == plan.coordinator)
    dropped = dropped_settings.of_nodes(draft.reachable_in_run, dropped_settings.IMAGES)
    dropped += dropped_settings.of_cluster(server, [*draft.hosts, *draft.unsurveyed], dropped_settings.IMAGES)
    way_out = f"Give them again or, to move to the default images, set them empty or keel_confirm={plan.cluster_name}."
    return dropped_settings.problems(dropped, way_out)


class Upgrade(Operation):
    installs = applies_manifests = needs_every_host = True
    results = (UPGRADE,)
    selections = {f"old_{each}": functools.partial(_outdated, each) for each in ("etcd", "control_plane", "kubelet")}
    questions = {
        "upgrade_batch": lambda run: int(run.plan.given.get("upgrade_batch", 1)),
        "target_version": _target_version,
        "target_runtime": _target_runtime,
    }

    def plan(self, draft: Draft) -> Plan:
        plan = super().plan(draft)
        target = plan.versions.overridden(plan.shared)
        problems = list(upgrading.cluster(plan.versions, target))
        nodes = [host for host in draft.reachable_in_run if host.joined]
        problems = problems or preflight.by_host(nodes, lambda host: upgrading.node(host, target))
        refuse_all([*problems, *([] if plan.given.get("confirm") == plan.cluster_name else _dropped(draft, plan))])
        return replace(plan, versions=target)

    def summary(self, run: Registered) -> list[str]:
        behind, target = ", ".join(run.result(UPGRADE)["behind"]), run.plan.versions
        if behind:
            return [f"No kubelet was upgraded, because {behind} has not been. Next: run upgrade on all servers."]
        return [f"Kubernetes {target.kubernetes} and etcd {target.etcd} run on {names(run.playing_nodes)}.", RUN_STATUS]


OPERATION = Upgrade()
