from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.cluster import removal

    nodes = [
        removal.NodeToRemove(each["name"], tuple(each["aliases"]), each["listed"], each["filled_volumes"])
        for each in params["nodes"]
    ]
    seconds, drain_only = options.seconds(params, "drain_timeout"), params["state"] == "drained"
    return removal.run(host, nodes, seconds, drain_only=drain_only, discard=params["drain_discard"])
