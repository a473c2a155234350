from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import claim
from . import options


def for_claim(host: Host, params: options.Params) -> Step:
    return claim.run(host, params["founder"])
