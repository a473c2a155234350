"""The lookup's questions for a task that runs once, for the whole cluster."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils._core import formats
from ..module_utils._core.components.labels_and_taints import LabelsAndTaints
from ..module_utils._core.model import roles
from . import _charts, _host_questions, _inventory, _manifests
from ._operation import Question
from ._registered import Registered

# The life of the join token that one run makes for its agents.
_TOKEN_SECONDS, _TOKEN_SECONDS_PER_AGENT = 900, 30


def _coordinator(run: Registered) -> str:
    """With a join URL that leads elsewhere there is none, until a server of ours has joined."""
    return run.plan.coordinator or next((host.name for host in run.playing if roles.is_server(host.roles)), "")


def _agent_names(run: Registered, kind: str = "reachable") -> list[str]:
    playing = set(run.variables["ansible_play_hosts"])
    return [host.node_name for host in _host_questions.selected(run, f"{kind} agents") if host.name in playing]


def _agent_token(run: Registered, kind: str) -> dict[str, Any]:
    """Options of `credentials`, for a join token that only the agents of that kind can use."""
    nodes = _agent_names(run, kind)
    ttl = _TOKEN_SECONDS + _TOKEN_SECONDS_PER_AGENT * len(nodes)
    return {"join_token": bool(nodes), "nodes": nodes, "ttl": str(ttl)}


def _labels_and_taints(run: Registered) -> list[Any]:
    return [
        formats.plain(
            LabelsAndTaints(
                host.node_name, host.roles, host.given.get("node_labels", {}), host.given.get("node_taints", ())
            )
        )
        for host in run.playing
        if roles.runs_pods(host.roles)
    ]


def _chart_arguments(run: Registered) -> dict[str, str]:
    """As JSON text, which Ansible hides whole, and never takes for a template."""
    return {name: json.dumps(value) for name, value in _charts.arguments(run, _coordinator(run)).items()}


QUESTIONS: dict[str, Question] = {
    "coordinator": _coordinator,
    "cluster_name": lambda run: run.cluster_name,
    "secret": lambda run, name: _inventory.cluster_secret(run, run.plan, name),
    "manifests": lambda run: _manifests.read(run.plan.given.get("manifests", ())),
    "charts": _chart_arguments,
    "agent_names": _agent_names,
    "agent_token": _agent_token,
    "node_names": lambda run: [host.node_name for host in run.reachable],
    "marks": _labels_and_taints,
}
