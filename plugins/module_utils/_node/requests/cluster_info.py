from __future__ import annotations

from ..._core import formats
from ..._core.model.survey import Absentee, Membership
from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._core.rules.roll_call import Inventory
    from ..._steps.cluster import cluster_info

    surveyed = [formats.build(Membership, each, "A survey") for each in params["surveyed"]]
    absent = [formats.build(Absentee, each, "An absent host") for each in params["absent"]]
    return cluster_info.run(host, Inventory(surveyed, absent, params["unasked"]))
