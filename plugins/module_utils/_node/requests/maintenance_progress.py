from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.cluster import maintaining

    if params["finish"]:
        return maintaining.finish(host, params["tasks"], params["finish"])
    return maintaining.progress(host, params["tasks"])
