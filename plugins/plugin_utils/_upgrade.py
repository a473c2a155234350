"""Which way an upgrade's run goes, and which hosts each of its plays takes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..module_utils._core.model.settings import Versions
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.model.upgrade_state import FINISHING, RETURNING, TRYING, UpgradeState
from ..module_utils._core.values import version_key
from . import _selection
from ._run import Run
from ._selection import Selection

TRIAL, ORIGIN, ETCD = "trial", "origin", "etcd"


@dataclass(frozen=True)
class Upgraded:
    upgrade: UpgradeState = field(default_factory=UpgradeState)
    behind: tuple[str, ...] = ()
    # The servers restart in this order of their node names.
    order: tuple[str, ...] = ()
    # A run that was killed has left these nodes drained.
    cordoned: tuple[str, ...] = ()

    def after(self, earlier: Upgraded) -> Upgraded:
        return self if self.order else replace(earlier, behind=self.behind)


@dataclass(frozen=True)
class Moved:
    """A host has one of these for each component whose turn it has had."""

    node_name: str = ""
    msg: str = ""


def turn(name: str, component: str) -> str:
    return f"{name} {component}"


def failures(run: Run, component: str) -> list[str]:
    hosts = _selection.selected(run, "joined servers")
    turns = ((host, run.result(Moved, turn(host.name, component))) for host in hosts)
    return [f"{host.name}: {moved.msg}" for host, moved in turns if moved.msg]


def is_rollback(run: Run) -> bool:
    return bool(run.plan.given.get("upgrade_rollback"))


def holds(run: Run) -> bool:
    return run.plan.given.get("upgrade_until") == TRIAL


def goes_back(run: Run) -> bool:
    """A run goes back because it was asked to, or because its trial has failed."""
    return is_rollback(run) or run.result(Upgraded).upgrade.phase == RETURNING


def goes_on(run: Run) -> bool:
    return not (goes_back(run) or holds(run) or run.result(Upgraded).upgrade.is_on_trial)


def versions(run: Run) -> Versions:
    upgrade = run.result(Upgraded).upgrade
    return upgrade.origin if upgrade.phase == RETURNING else run.plan.versions


def _has_had(run: Run, host: InventoryHost, component: str) -> bool:
    return bool(run.result(Moved, turn(host.name, component)).node_name)


def _has_other_etcd(run: Run, host: InventoryHost) -> bool:
    state = host.membership
    return state.node.has_etcd and state.running.etcd != versions(run).etcd


def _has_other_control_plane(run: Run, host: InventoryHost) -> bool:
    state, upgrade = host.membership, run.result(Upgraded).upgrade
    is_tried = _has_had(run, host, TRIAL)
    emulates = bool(state.emulated) or (is_tried and upgrade.is_minor and state.node.has_control_plane)
    has_binaries = is_tried or (state.running.kubernetes == versions(run).kubernetes and not state.on_trial)
    # The turn of its etcd has ended the emulation.
    is_lifted = upgrade.phase == FINISHING and _has_had(run, host, ETCD)
    return not has_binaries or (emulates and not is_lifted)


def _is_untried(run: Run, host: InventoryHost) -> bool:
    return host.membership.on_trial or host.membership.running.kubernetes != versions(run).kubernetes


def _has_left_origin(run: Run, host: InventoryHost) -> bool:
    """A turn that has failed may have left the new binaries running."""
    had_turn = run.result(Moved, turn(host.name, TRIAL)) != Moved()
    return had_turn or _is_untried(run, host) or _has_other_etcd(run, host)


def _has_other_etcd_or_is_unproven(run: Run, host: InventoryHost) -> bool:
    return _has_other_etcd(run, host) or (host.membership.node.has_etcd and host.membership.on_trial)


def _servers(is_due: Callable[[Run, InventoryHost], bool], run: Run) -> list[InventoryHost]:
    order = {name: place for place, name in enumerate(run.result(Upgraded).order)}
    found = [host for host in _selection.joined(run) if host.membership.node.is_server and is_due(run, host)]
    return sorted(found, key=lambda host: order.get(host.node_name, 0))


def _kubelets(run: Run) -> list[InventoryHost]:
    """A node whose last change has not passed its gate counts too. One that has stayed behind does not go back."""
    target = versions(run).kubernetes
    nodes = [host for host in _selection.joined(run) if host.membership.node.runs_pods]
    if goes_back(run):
        return [
            host
            for host in nodes
            if version_key(host.membership.kubelet_version) > version_key(target)
            or (host.membership.on_trial and not host.membership.node.is_server)
            or (host.node_name in run.result(Upgraded).cordoned and host.membership.kubelet_version == target)
        ]
    if run.result(Upgraded).behind or not goes_on(run):
        return []
    return [
        host
        for host in nodes
        if host.membership.on_trial
        or (host.membership.kubelet_version, host.membership.runtime) != (target, host.runtime)
    ]


def _if(condition: Callable[[Run], bool], selection: Selection) -> Selection:
    return lambda run: selection(run) if condition(run) else []


def _is_trying(run: Run) -> bool:
    return run.result(Upgraded).upgrade.phase == TRYING


def _any(run: Run) -> list[InventoryHost]:
    """A server whose turn has failed may not answer, and the cluster's steps do not need it."""
    turns = (TRIAL, ORIGIN)
    well = [host for host in run.any if not any(run.result(Moved, turn(host.name, each)).msg for each in turns)]
    return well or run.any


SELECTIONS: dict[str, Selection] = {
    "beginning": _if(lambda run: not is_rollback(run), _any),
    # The role `node` asks for `old_` and a component.
    "old_trial": _if(_is_trying, functools.partial(_servers, _is_untried)),
    "judging": _if(_is_trying, _any),
    "turning_back": _if(is_rollback, _any),
    "returning_kubelet": _if(goes_back, _kubelets),
    # A trial has moved no agent, and its way back needs no API server.
    "recalling_agents": _if(lambda run: is_rollback(run) and run.result(Upgraded).upgrade.has_finished, _any),
    "old_origin": _if(goes_back, functools.partial(_servers, _has_left_origin)),
    "ending_way_back": _if(goes_back, _any),
    "old_etcd": _if(goes_on, functools.partial(_servers, _has_other_etcd_or_is_unproven)),
    "old_control_plane": _if(goes_on, functools.partial(_servers, _has_other_control_plane)),
    "recording": _if(goes_on, _any),
    # The drains are checked for these, whichever way they go.
    "old_kubelet": _kubelets,
    "advancing_kubelet": _if(goes_on, _kubelets),
}
