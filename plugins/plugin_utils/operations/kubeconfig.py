"""Write the administrator's kubeconfig, and the server token."""

from __future__ import annotations

from .._operation import ANY_PHASE, Operation
from .._registered import EXPORT, Registered


def _path(run: Registered) -> str:
    return str(run.plan.given.get("kubeconfig") or f"~/.kube/{run.cluster_name}.kubeconfig")


class Kubeconfig(Operation):
    beside_adoption = ANY_PHASE
    writes_files = exports = True
    results = (EXPORT,)
    questions = {"kubeconfig_path": _path}

    def summary(self, run: Registered) -> list[str]:
        return [f"The kubeconfig of {run.cluster_name} is up to date."]


OPERATION = Kubeconfig()
