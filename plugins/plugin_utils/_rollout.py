"""The controller starts the upgrade of the agents that are in no inventory, and then only watches it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..module_utils._core.model import roles
from . import _upgrade
from ._call import Options, call, the_cluster
from ._run import Run

_RULES = ("drain_timeout", "drain_discard", "health_timeout", "mirror")
_RUNTIME = ("containerd_version", "runc_version", "pause_image")


@dataclass(frozen=True)
class Rolling:
    version: str = ""
    waiting: tuple[str, ...] = ()
    off: tuple[str, ...] = ()
    stopped: bool = False
    # These agents have arrived in this run, and these since the last result.
    arrived: tuple[str, ...] = ()
    news: tuple[str, ...] = ()

    def after(self, earlier: Rolling) -> Rolling:
        if not self.version:
            return replace(earlier, news=())
        news = tuple(sorted(set(earlier.waiting) - {*self.waiting, *self.off}))
        return replace(self, arrived=(*earlier.arrived, *news), news=news)


def _common_settings(run: Run, names: Sequence[str]) -> dict[str, Any]:
    """A variable that only some hosts have is theirs, and says nothing about a host that the inventory lacks."""
    first, *others = [host.given for host in run.reachable if roles.runs_pods(host.roles)] or [{}]
    found = {name: first[name] for name in names if name in first}
    found = {name: value for name, value in found.items() if all(each.get(name) == value for each in others)}
    return {**found, "upgrade_batch": run.plan.given.get("upgrade_batch", 1)}


def _is_limited(run: Run) -> bool:
    listed = roles.cluster_hosts(run.variables["groups"], run.any[0].given)
    return not set(listed) <= {host.name for host in run.reachable}


def _listed(run: Run) -> list[str]:
    return [host.node_name for host in run.reachable]


@call(Rolling, about=the_cluster)
def start_rollout(run: Run) -> Options:
    is_rollback = _upgrade.is_rollback(run)
    if run.result(_upgrade.Upgraded).behind or not (is_rollback or _upgrade.goes_on(run)):
        return None
    # The inventory's versions do not count on the way back.
    settings = _common_settings(run, _RULES if is_rollback else (*_RULES, *_RUNTIME))
    expected = {"kubernetes_version": run.plan.versions.kubernetes} if run.check_mode else {}
    state = "skipped" if _is_limited(run) else "started"
    return {"state": state, "nodes": _listed(run), "settings": {**settings, **expected}}


@call(about=the_cluster)
def start_rollout_after_restore(run: Run) -> Options:
    if not run.host.survey.restore or _is_limited(run):
        return None
    return {"state": "restored", "nodes": _listed(run), "settings": _common_settings(run, _RULES)}


@call(Rolling, about=the_cluster)
def await_next_agent(run: Run) -> Options:
    rolling = run.result(Rolling)
    return {"state": "advanced", "nodes": rolling.waiting} if rolling.waiting and not rolling.stopped else None


@call(Rolling, about=the_cluster)
def finish_rollout(run: Run) -> Options:
    return {"state": "finished"} if run.result(Rolling).version and not run.check_mode else None


def rollout_steps(run: Run) -> list[int]:
    return [] if run.check_mode else list(range(len(run.result(Rolling).waiting)))


def rollout_news(run: Run) -> str:
    rolling = run.result(Rolling)
    news = f"{', '.join(rolling.news)} on {rolling.version}; " if rolling.news else ""
    return f"{news}{len(rolling.arrived)} done, {len(rolling.waiting)} to go"


def lines(run: Run) -> list[str]:
    rolling, found = run.result(Rolling), []
    if rolling.arrived:
        found.append(f"Outside the inventory, Kubernetes {rolling.version} now runs on {', '.join(rolling.arrived)}.")
    if rolling.waiting and run.check_mode:
        found.append(f"Outside the inventory, {', '.join(rolling.waiting)} would move to Kubernetes {rolling.version}.")
    if rolling.off:
        found.append(f"Off, and to catch up with {rolling.version} before they take pods: {', '.join(rolling.off)}.")
    return found
