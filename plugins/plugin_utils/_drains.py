from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..module_utils._core.model.survey import Survey
from . import _node_options, _selection
from ._call import Options, call
from ._run import Run

# Each playbook drains this kind of hosts.
_DRAINED = {"reboot": "joined", "maintain": "unmaintained", "upgrade": "old_kubelet"}


@dataclass(frozen=True)
class Looked:
    node: Survey = field(default_factory=lambda: Survey("", "", ""))


@dataclass(frozen=True)
class Drained:
    boot_id: str = ""


@call()
def check_drains(run: Run) -> Options:
    playbook = run.option("node_drain_for")
    nodes = [
        {"name": host.membership.node.name, "filled_volumes": host.survey.filled_volumes}
        for host in _selection.selected(run, _DRAINED[playbook])
        if host.membership.node.runs_pods and not host.given.get("drain_discard")
    ]
    return {"nodes": nodes, "pods_only": playbook == "upgrade"} if nodes else None


@call(Looked)
def look(_run: Run) -> Options:
    return {}


def maintenance(run: Run, state: str) -> dict[str, Any]:
    return {"node": run.host.membership.node.name, "state": state}


def drain(run: Run) -> dict[str, Any]:
    return {
        **maintenance(run, "started"),
        **_node_options.given(run.host, "drain_timeout", "drain_discard"),
        "filled_volumes": run.result(Looked, run.name).node.filled_volumes,
    }
