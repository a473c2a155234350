from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, _params: options.Params) -> Step:
    from ..._steps.cluster import etcd_space

    return etcd_space.defragment(host)
