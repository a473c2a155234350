"""Answers the modules that a joined server runs for the cluster."""

from __future__ import annotations

from ..._core import formats, releases
from ..._core.inputs import variables
from ..._core.model.record import PARTS
from ..._core.model.survey import Absentee, Membership
from ..._core.rules.roll_call import Inventory
from ..._host.host import Host
from ..._host.store import node_files
from ..._steps.cluster import cluster_info, drain_check, etcd_space, join_tokens, maintaining, reboot, removal, upgrade
from ..._steps.executor import Step
from ..._steps.rotation import rotate, rotation_start
from . import options


def for_ca_rotation(host: Host, params: options.Params) -> Step:
    request = rotation_start.RotationRequest(
        parts=tuple(part for part in PARTS if part in params["parts"]),
        id=params["id"],
        until=params["until"],
        rollback=params["rollback"],
        skip=tuple(params["skip"]),
        start=params["start"],
        authorities=options.authorities(params),
        passphrase=params["ca_passphrase"] or "",
        new_token=(params["new_token"] or "").strip(),
    )
    return rotate.run(host, request)


def for_cluster_info(host: Host, params: options.Params) -> Step:
    surveyed = [formats.build(Membership, each, "A survey") for each in params["surveyed"]]
    absent = [formats.build(Absentee, each, "An absent host") for each in params["absent"]]
    return cluster_info.run(host, Inventory(surveyed, absent, params["unasked"]))


def for_defragment(host: Host, _params: options.Params) -> Step:
    return etcd_space.defragment(host)


def for_drain_check(host: Host, params: options.Params) -> Step:
    drains = [drain_check.Drain(each["name"], filled=each["filled_volumes"]) for each in params["nodes"]]
    return drain_check.run(host, drains, ends_all=not params["pods_only"])


def for_join_token(host: Host, params: options.Params) -> Step:
    return join_tokens.run(host, params["revoke"])


def for_maintenance(host: Host, params: options.Params) -> Step:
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


def for_maintenance_progress(host: Host, params: options.Params) -> Step:
    if params["finish"]:
        return maintaining.finish(host, params["tasks"], params["finish"])
    return maintaining.progress(host, params["tasks"])


def for_removal(host: Host, params: options.Params) -> Step:
    nodes = [
        removal.NodeToRemove(each["name"], tuple(each["aliases"]), each["listed"], each["filled_volumes"])
        for each in params["nodes"]
    ]
    seconds, drain_only = options.seconds(params, "drain_timeout"), params["state"] == "drained"
    return removal.run(host, nodes, seconds, drain_only=drain_only, discard=params["drain_discard"])


def for_upgrade(host: Host, params: options.Params) -> Step:
    stated = variables.normalise(params["settings"])
    trust = node_files.require_server(host).trust
    state, target = params["state"], trust.versions.overridden(stated)
    request = upgrade.Request(target, params["nodes"], params["hold"])
    if state in ("started", "trying"):
        return upgrade.begin(host, request, with_trial=state == "trying")
    if state == "judged":
        return upgrade.judge(host, request, params["failure"], options.seconds(params, "health_timeout"))
    if state == "returning":
        return upgrade.take_back(host, target)
    if state == "returned":
        return upgrade.settle(host, request, None)
    # A CoreDNS that another installer has made is the operator's.
    unset = "" if trust.carried.is_foreign else releases.of(target.kubernetes).coredns_image
    return upgrade.settle(host, request, stated.get("coredns_image") or unset)
