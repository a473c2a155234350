from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import diagnose
from . import options


def step(host: Host, _params: options.Params) -> Step:
    return diagnose.run(host)
