from __future__ import annotations

from ..._core import formats
from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.restore import snapshot_moves
from . import options


def step(host: Host, params: options.Params) -> Step:
    if params["state"] in ("listed", "staying"):
        return snapshot_moves.listed(host, are_staying=params["state"] == "staying")
    if params["state"] == "offered":
        return snapshot_moves.offer(host, params["snapshot"], params["transit"])
    offer = formats.build(snapshot_moves.Offer, params["offer"], "The option offer")
    if params["state"] == "received":
        return snapshot_moves.receive(host, offer, params["transit"])
    return snapshot_moves.release(host, offer, params["sha256"])
