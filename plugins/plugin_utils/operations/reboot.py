from __future__ import annotations

from ...module_utils._core.rules.topology import names
from .. import _drains
from .._call import Options, call
from .._drains import Drained
from .._operation import RUN_STATUS, Operation
from .._run import Run


@call(Drained)
def before_reboot(run: Run) -> Options:
    return _drains.drain(run)


@call()
def after_reboot(run: Run) -> Options:
    return {**_drains.maintenance(run, "ended"), "boot_id": run.result(Drained, run.name).boot_id}


class Reboot(Operation):
    needs_every_host = True
    results = (Drained,)

    def summary(self, run: Run) -> list[str]:
        return [f"Rebooted and healthy: {names(run.playing_nodes)}. {RUN_STATUS}"]


OPERATION = Reboot()
