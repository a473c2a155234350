"""Before an upgrade every node looks, one of each kind tries the new binaries, and the run refuses what they find."""

from __future__ import annotations

from dataclasses import dataclass, field

from ansible.utils.display import Display

from ..module_utils._core.components import units
from ..module_utils._core.components.needs import Binary
from ..module_utils._core.errors import Problem, refuse_all
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import rejections, removed_apis
from ..module_utils._core.rules.rejections import Rejection
from ..module_utils._core.rules.removed_apis import Requested, Usage, Written
from ..module_utils._core.rules.topology import names
from . import _manifests, _node_options, _selection
from ._call import Options, call, on_controller
from ._run import Run


@dataclass(frozen=True)
class Due:
    digests: dict[str, str] = field(default_factory=dict)
    lacking: dict[str, tuple[Binary, ...]] = field(default_factory=dict)
    loses_apis: bool = False
    requests: tuple[Requested, ...] = ()


@dataclass(frozen=True)
class Tried:
    rejections: tuple[Rejection, ...] = ()
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Shares:
    """Each host in `components` tries those for all hosts with its settings."""

    components: dict[str, tuple[str, ...]] = field(default_factory=dict)
    reader: str = ""


def _is_behind(run: Run, host: InventoryHost) -> bool:
    state, target = host.membership, run.plan.versions
    return (
        (state.node.has_etcd and state.running.etcd != target.etcd)
        or (
            state.node.has_control_plane
            and {state.running.kubernetes, state.versions.kubernetes} != {target.kubernetes}
        )
        or (state.node.runs_pods and state.kubelet_version != target.kubernetes)
    )


def hosts(run: Run) -> list[InventoryHost]:
    """A rollback returns to binaries that have run with the cluster."""
    joined = [] if run.plan.given.get("upgrade_rollback") else _selection.joined(run)
    return [host for host in joined if _is_behind(run, host)]


def _node(run: Run) -> dict[str, object]:
    return {name: value for name, value in _node_options.node(run).items() if name != "roles"}


@call(Due)
def look_before_upgrade(run: Run) -> Options:
    if run.plan.given.get("upgrade_rollback") or not (run.host.joined and _is_behind(run, run.host)):
        return None
    # Only a control plane looks at the other hosts, since that takes time in proportion to them.
    others = hosts(run) if run.host.membership.node.has_control_plane else []
    servers = [each for each in others if each.membership.node.has_control_plane]
    is_first = bool(servers) and servers[0].name == run.name
    return {**_node(run), "state": "looked", "nodes": [each.node_name for each in servers] if is_first else None}


def _alike(run: Run) -> dict[tuple[str, str], list[InventoryHost]]:
    found: dict[tuple[str, str], list[InventoryHost]] = {}
    for host in hosts(run):
        for key in run.result(Due, host.name).digests.items():
            found.setdefault(key, []).append(host)
    return found


@on_controller
def share_out_binaries(run: Run) -> None:
    components: dict[str, tuple[str, ...]] = {}
    for (component, _), (first, *_) in _alike(run).items():
        components[first.name] = (*components.get(first.name, ()), component)
    readers = (name for name in components if units.APISERVER in components[name] and run.result(Due, name).loses_apis)
    run.state.put(Shares(components, next(readers, "")), "")


@call(Tried)
def try_binaries(run: Run) -> Options:
    shares, lacking = run.result(Shares), run.result(Due, run.name).lacking
    if not (components := shares.components.get(run.name)):
        return None
    return {
        **_node(run),
        "state": "tried",
        "components": components,
        "with_usage": run.name == shares.reader,
        "lacking": list(dict.fromkeys(binary for each in components for binary in lacking[each])),
        "architecture": run.host.survey.architecture,
    }


def _rejected(run: Run) -> list[str]:
    found: dict[Rejection, list[InventoryHost]] = {}
    for (component, _), alike in _alike(run).items():
        for each in run.result(Tried, alike[0].name).rejections:
            if each.component == component:
                found.setdefault(each, []).extend(alike)
    return [
        Problem.of(
            (host.name for host in affected),
            rejections.problem(
                each, names(affected), rejections.site(affected[0].membership.versions, run.plan.versions)
            ),
        )
        for each, affected in found.items()
    ]


def _still_used(run: Run) -> list[str]:
    if not (reader := run.result(Shares).reader):
        return []
    objects = _manifests.read(run.plan.given.get("manifests", ()))
    manifests = [Written(each["apiVersion"], each["kind"], each["metadata"]["name"]) for each in objects]
    requests = [each for host in hosts(run) for each in run.result(Due, host.name).requests]
    verdict = removed_apis.judge(run.result(Tried, reader).usage, requests, manifests, run.plan.versions.kubernetes)
    for each in verdict.warnings:
        Display().warning(each)
    return verdict.problems


@on_controller
def judge_upgrade(run: Run) -> None:
    refuse_all([*_rejected(run), *_still_used(run)])
