"""Answers the modules for snapshots. Their host may be blank, so they import libraries late."""

from __future__ import annotations

from ..._core import formats, releases
from ..._host.host import Host
from ..._host.store import node_files
from ..._steps.executor import Step
from ..._steps.restore import restore, snapshot_moves
from ..._steps.restore.request import StageRequest
from . import options


def for_snapshot(host: Host, params: options.Params) -> Step:
    from ..._steps.restore import snapshot

    if params["state"] == "listed":
        return snapshot.listed(host)
    return snapshot.run(host, params["handover"], params["known_token_id"])


def for_snapshot_move(host: Host, params: options.Params) -> Step:
    if params["state"] in ("listed", "staying"):
        return snapshot_moves.listed(host, are_staying=params["state"] == "staying")
    if params["state"] == "offered":
        return snapshot_moves.offer(host, params["snapshot"], params["transit"])
    offer = formats.build(snapshot_moves.Offer, params["offer"], "The option offer")
    if params["state"] == "received":
        return snapshot_moves.receive(host, offer, params["transit"])
    return snapshot_moves.release(host, offer, params["sha256"])


def _installed_etcd(host: Host) -> str:
    node_state = node_files.load(host)
    return (node_state.config.versions if node_state else releases.DEFAULT).etcd


def for_restore(host: Host, params: options.Params) -> Step:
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
