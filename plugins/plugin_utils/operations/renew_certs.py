"""Replace every node's certificates and keys."""

from __future__ import annotations

from ...module_utils._core.rules.topology import names
from .._operation import RUN_STATUS, Operation
from .._registered import Registered


class RenewCerts(Operation):
    needs_every_host = True
    results = ("_node_update",)

    def summary(self, run: Registered) -> list[str]:
        return [f"Have new certificates: {names(run.playing_nodes)}. {RUN_STATUS}"]


OPERATION = RenewCerts()
