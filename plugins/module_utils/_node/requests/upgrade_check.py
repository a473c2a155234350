from __future__ import annotations

from ..._core.components.needs import Upload
from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import upgrade_check
from ..._steps.node.wanted import Wanted
from . import options


def for_upgrade_check(host: Host, params: options.Params) -> Step:
    wanted = Wanted(options.settings(params))
    if params["state"] == "looked":
        return upgrade_check.look(host, wanted, params["nodes"])
    uploads = {path: Upload(**each) for path, each in params["uploads"].items()}
    loan = upgrade_check.Loan(params["folder"], uploads)
    return upgrade_check.run(host, wanted, params["components"], loan, with_usage=params["with_usage"])
