from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..module_utils._core.rules import planning
from . import _node_options, _selection
from ._call import Options, call
from ._run import Run

# This is the life of the join token that one run makes for its agents.
_TOKEN_SECONDS, _TOKEN_SECONDS_PER_AGENT = 900, 30


@dataclass(frozen=True)
class Configured:
    changed: bool = False
    pending: bool = False
    restarts_leader: bool = False


@dataclass(frozen=True)
class Updated:
    changed: bool = False


@dataclass(frozen=True)
class Rehearsal:
    """Describes the rest of a rotation or an upgrade in check mode."""

    rehearsal: dict[str, Any] = field(default_factory=dict)


def towards_cluster(run: Run) -> dict[str, Any]:
    return {"urls": run.plan.join_urls, **_node_options.given(run.host, "health_timeout")}


def _as_inventory_says(run: Run) -> dict[str, Any]:
    kubelet = {"component": "kubelet", "version": run.plan.versions.kubernetes}
    return {
        **(kubelet if planning.has_kubelet_of_the_past(run.host, run.plan) else {}),
        **towards_cluster(run),
        **_node_options.node(run),
        **_node_options.s3_keys(run, run.host),
        **_node_options.given(run.host, "drain_timeout", "drain_discard"),
        "follow": True,
        "exclusive": run.plan.whole,
        "keep_addons": run.plan.keeps_addons or None,
        # Only a server saves the cluster-wide settings.
        "rehearsal": {"shared_settings": True} if run.plan.server_in_run else None,
    }


@call(Configured)
def compare(run: Run) -> Options:
    return {**_as_inventory_says(run), "defer": True}


@call(Configured)
def configure(run: Run) -> Options:
    return {**_as_inventory_says(run), "defer": False}


@call()
def fetch_tokens(run: Run) -> Options:
    """The join token is only for the play's agents that are about to use it."""
    playing = set(run.variables["ansible_play_hosts"])
    agents = _selection.selected(run, f"{run.option('_node_kind') or 'reachable'} agents")
    nodes = [host.node_name for host in agents if host.name in playing]
    ttl = _TOKEN_SECONDS + _TOKEN_SECONDS_PER_AGENT * len(nodes)
    wanted = {"server_token": True, "join_token": bool(nodes), "nodes": nodes, "ttl": str(ttl)}
    return wanted if run.plan.coordinator else None


@call()
def join(run: Run) -> Options:
    urls = list(_node_options.fetched(run).get("join_urls", run.plan.join_urls))
    return {**_as_inventory_says(run), "urls": urls, "token": _node_options.token(run), "epoch": run.plan.epoch}


@call(Updated)
def update(run: Run) -> Options:
    rehearsal = run.result(Rehearsal).rehearsal or None
    return {**towards_cluster(run), "renew": run.flag("node_renew"), "rehearsal": rehearsal}


@call()
def check(run: Run) -> Options:
    return _node_options.given(run.host, "health_timeout")
