from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import bootstrap
from . import options


def step(host: Host, params: options.Params) -> Step:
    wanted, token = options.wanted(params), params["token"] or ""
    supplied, passphrase = options.authorities(params), params["ca_passphrase"] or ""
    return bootstrap.run(host, wanted, token, supplied, passphrase, whole_node=params["whole_node"])
