"""Answers the modules for snapshots. Their host may be blank, so they import libraries late."""

from __future__ import annotations

import json
from collections.abc import Callable

from ..._core import formats
from ..._core.backups.later import Memory
from ..._core.backups.latest import Owner
from ..._core.errors import KeelError
from ..._core.inputs import parsers
from ..._core.model import tokens
from ..._core.outcome import Change
from ..._host.host import Host
from ..._steps import on_node
from ..._steps.backups.request import LackingError, Source
from ..._steps.executor import Report, Step, Then
from ..._steps.restore import recalling, restore, snapshot_moves
from ..._steps.restore.request import StageRequest
from . import options


def for_snapshot(host: Host, params: options.Params) -> Step:
    def step() -> Step:
        from ..._steps.restore import snapshot

        if params["state"] == "listed":
            return snapshot.listed(host)
        if params["state"] == "copied":
            return snapshot.ensure_copy(host, params["known_token_id"])
        return snapshot.run(host, params["handover"], params["known_token_id"])

    def expected() -> Step:
        yield Change("copy", "a new snapshot to S3")

    return on_node.once_joined(host, step, expected) if params["state"] == "copied" else step()


def for_snapshot_move(host: Host, params: options.Params) -> Step:
    if params["state"] in ("listed", "staying"):
        return snapshot_moves.listed(host, are_staying=params["state"] == "staying")
    transit = snapshot_moves.Transit(params["transit"], params["transit_key"] or "")
    if params["state"] == "offered":
        return snapshot_moves.offer(host, params["snapshot"], transit)
    offer = formats.build(snapshot_moves.Offer, params["offer"], "The option offer")
    if params["state"] == "received":
        return snapshot_moves.receive(host, offer, transit)
    return snapshot_moves.release(host, offer, params["sha256"])


def _source(params: options.Params, memories: tuple[Memory, ...] = ()) -> Source:
    node = options.wanted(params)
    given = [tokens.server_secret(params[name]) for name in ("token", "new_token") if params[name]]
    others = (*(params["other_tokens"] or "").splitlines(), *(token for each in memories for token in each.tokens))
    return Source(
        snapshot=options.parsed(params, "snapshot", parsers.snapshot),
        upload=params["upload"],
        modified=params["modified"],
        settings=node.stated,
        s3_keys=node.s3_keys,
        named_tokens=tuple(given) if params["token"] else (),
        other_tokens=(*given, *others),
        owner=Owner(params["cluster_id"], params["line"], params.get("confirm") or node.stated.get("cluster_name", "")),
    )


def _telling_needs(params: options.Params, step: Callable[[], Step]) -> Step:
    try:
        yield from step()
    except LackingError as error:
        if not params["tell_needs"]:
            raise
        yield Report({"needs": {"kubernetes_version": error.versions.kubernetes, "etcd_version": error.versions.etcd}})


def for_restore(host: Host, params: options.Params) -> Step:
    node, state = options.wanted(params), params["state"]
    if state == "recalled":
        return recalling.run(host)
    if state == "examined":
        return restore.examine(host)
    if state == "stopped":
        return restore.stop(host, params["epoch"])
    if state == "started":
        return restore.start(host, node)
    if state == "finished":
        return restore.finish(host)
    recalled = options.parsed(params, "memories", lambda text: json.loads(text or "[]"))
    memories = tuple(formats.build(Memory, each, "The option memories") for each in recalled)
    request = StageRequest(
        source=_source(params, memories),
        confirm=params["confirm"],
        etcd_version=params["etcd_version"] or "",
        latest_epoch=params["epoch"],
        node_names=tuple(params["nodes"]),
        memories=memories,
        new_token=tokens.server_secret(params["new_token"]) if params["new_token"] else "",
        may_generate_token=params["keeps_files"],
    )
    return _telling_needs(params, lambda: restore.stage(host, request, is_examined=params["examined"]))


def for_verify_backup(host: Host, params: options.Params) -> Step:
    def step() -> Step:
        from ..._steps.backups import proof

        return proof.run(host, _source(params))

    def expected() -> Step:
        try:
            yield from step()
        except (ImportError, LackingError):
            raise KeelError.unchanged("It lacks the programs to open the snapshot.", "Run without --check.") from None

    return _telling_needs(params, lambda: (each for each in [Then(step, expected)]))


def for_recover(host: Host, params: options.Params) -> Step:
    from ..._steps.backups import recover

    namespace = options.parsed(params, "namespace", parsers.namespace)
    return _telling_needs(params, lambda: recover.run(host, _source(params), namespace))
