from __future__ import annotations

from ...module_utils._core.rules.topology import names
from .._joining import Updated
from .._operation import RUN_STATUS, Operation
from .._run import Run


class RenewCerts(Operation):
    needs_every_host = True
    results = (Updated,)

    def summary(self, run: Run) -> list[str]:
        return [f"Have new certificates: {names(run.playing_nodes)}. {RUN_STATUS}"]


OPERATION = RenewCerts()
