"""Reboot the nodes, one at a time."""

from __future__ import annotations

from ...module_utils._core.rules.topology import names
from .._operation import RUN_STATUS, Operation
from .._registered import Registered


class Reboot(Operation):
    needs_every_host = True
    results = ("_node_maintenance",)

    def summary(self, run: Registered) -> list[str]:
        return [f"Rebooted and healthy: {names(run.playing_nodes)}. {RUN_STATUS}"]


OPERATION = Reboot()
