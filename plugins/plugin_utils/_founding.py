from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._core.inputs import scopes
from ..module_utils._core.model.survey import InventoryHost
from . import _inventory, _node_options
from ._call import Options, call
from ._run import Run


@dataclass(frozen=True)
class Founded:
    cluster_name: str = ""


def claimed(run: Run) -> list[InventoryHost]:
    hosts = {host.name: host for host in (*run.all, *run.planned.outside)}
    return [hosts[name] for name in run.plan.claims]


@call()
def claim(run: Run) -> Options:
    return {"founder": run.plan.founder_label}


@call(Founded)
def found(run: Run) -> Options:
    return {
        **_node_options.node(run),
        **_inventory.secrets(run, "token", *scopes.AUTHORITY_SECRETS),
        "whole_node": False,
    }


def cluster_name(run: Run) -> str:
    """A new cluster that the inventory does not name gets its name from its founder."""
    plan = run.plan
    founded = run.result(Founded, plan.founder).cluster_name
    return str(plan.cluster_name or founded or plan.shared.get("cluster_name", "cluster"))
