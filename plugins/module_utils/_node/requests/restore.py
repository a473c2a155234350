from __future__ import annotations

from ..._core import releases
from ..._host.host import Host
from ..._host.store import node_files
from ..._steps.executor import Step
from ..._steps.restore import restore
from ..._steps.restore.request import StageRequest
from . import options


def _installed_etcd(host: Host) -> str:
    node_state = node_files.load(host)
    return (node_state.config.versions if node_state else releases.DEFAULT).etcd


def step(host: Host, params: options.Params) -> Step:
    node, state = options.wanted(params), params["state"]
    if state == "examined":
        return restore.examine(host)
    if state == "stopped":
        return restore.stop(host, params["epoch"])
    if state == "started":
        return restore.start(host, node)
    if state == "finished":
        return restore.finish(host)
    request = StageRequest(
        snapshot=params["snapshot"],
        confirm=params["confirm"],
        etcd_version=params["etcd_version"] or _installed_etcd(host),
        upload=params["upload"],
        settings=node.stated,
        s3_keys=node.s3_keys,
        token=params["token"] or "",
        cluster_id=params["cluster_id"],
        latest_epoch=params["epoch"],
        node_names=tuple(params["nodes"]),
    )
    return restore.stage(host, request)
