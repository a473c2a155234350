from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import reset
from . import options


def step(host: Host, params: options.Params) -> Step:
    if params["state"] == "leaving":
        return reset.stop_api(host, params["confirm"])
    return reset.run(host, params["confirm"], uninstalls=params["uninstall"])
