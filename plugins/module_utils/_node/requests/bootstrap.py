from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import bootstrap
from ..._steps.node.node_request import NodeRequest
from . import options


def step(host: Host, params: options.Params) -> Step:
    request = NodeRequest(**options.node_arguments(params))
    supplied, passphrase = options.authorities(params), params["ca_passphrase"] or ""
    return bootstrap.run(host, request, supplied, passphrase, whole_node=params["whole_node"])
