from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.cluster import drain_check

    drains = [drain_check.Drain(each["name"], filled=each["filled_volumes"]) for each in params["nodes"]]
    return drain_check.run(host, drains, ends_all=not params["pods_only"])
