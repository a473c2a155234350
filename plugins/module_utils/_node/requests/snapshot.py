from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.restore import snapshot

    if params["state"] == "listed":
        return snapshot.listed(host)
    return snapshot.run(host, params["handover"], params["known_token_id"])
