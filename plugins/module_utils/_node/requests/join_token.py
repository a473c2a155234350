from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.cluster import join_tokens

    return join_tokens.run(host, params["revoke"])
