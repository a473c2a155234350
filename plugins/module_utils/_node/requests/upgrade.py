from __future__ import annotations

from ..._core import releases
from ..._core.inputs import variables
from ..._host.host import Host
from ..._host.store import node_files
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.cluster import upgrade

    stated = variables.normalise(params["settings"])
    trust = node_files.require_server(host).trust
    target = trust.versions.overridden(stated)
    if params["state"] == "started":
        return upgrade.begin(host, target, params["nodes"])
    # A CoreDNS that another installer has made is the operator's.
    unset = "" if trust.carried.is_foreign else releases.of(target.kubernetes).coredns_image
    return upgrade.settle(host, target, stated.get("coredns_image") or unset)
