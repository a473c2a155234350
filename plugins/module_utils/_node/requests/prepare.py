from __future__ import annotations

from ..._core import formats
from ..._core.components.needs import Shipment
from ..._core.model import roles
from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import prepare
from . import options


def for_prepare(host: Host, params: options.Params) -> Step:
    shipment, settings = formats.build(Shipment, params["shipment"], "The shipment"), options.settings(params)
    request = prepare.PrepareRequest(roles.expand(params["roles"]), settings, shipment, params["standby"])
    return prepare.run(host, request)
