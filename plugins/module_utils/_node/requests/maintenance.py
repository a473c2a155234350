from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.cluster import drain_check, maintaining, reboot

    name, tasks, seconds = params["node"], params["tasks"], options.seconds(params, "drain_timeout")
    drain = drain_check.Drain(name, params["drain_discard"], params["filled_volumes"])
    if params["state"] == "failed":
        return reboot.give_up(host, name, reboot.MAINTENANCE if tasks else reboot.REBOOT)
    if params["state"] == "started" and tasks:
        return maintaining.before(host, drain, seconds, params["batch"])
    if params["state"] == "started":
        return reboot.before(host, drain, seconds, pods_only=params["pods_only"])
    if tasks:
        return maintaining.after(host, name, params["boot_id"], tasks)
    return reboot.after(host, name, params["boot_id"])
