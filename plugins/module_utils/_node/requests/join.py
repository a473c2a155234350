from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._core import layout, values
from ..._core.inputs import variables
from ..._core.model.settings import RUNTIME
from ..._host.host import Host
from ..._host.store import node_files
from ..._steps.executor import Step, Then, nothing
from ..._steps.join.join import Join
from ..._steps.join.terms import Access, Follow, Terms
from ..._steps.node import maintenance_mark
from ..._steps.node.wanted import Upgrade, Wanted
from . import options


def _access(params: options.Params, wanted: Wanted) -> Access:
    urls = options.parsed(params, "urls", values.list_of(values.server_url(layout.JOIN_PORT)))
    pin = (params["pin"] or "").strip().lower().removeprefix("sha256:")
    return Access((*urls, *wanted.join_urls), params["token"] or "", pin, epoch=params["epoch"])


def _upgrade(params: options.Params) -> Upgrade | None:
    component = params["component"]
    runtime = None
    if component == "kubelet" and params["runtime"] is not None:
        given = variables.normalise(params["runtime"])
        runtime = {name: given[name] for name in (*RUNTIME, "pause_image") if name in given}
    return Upgrade(component, options.parsed(params, "version", values.version), runtime) if component else None


def _upcoming(host: Host, urls: tuple[str, ...], rehearsal: dict[str, Any]) -> Step:
    if node_files.load(host) is not None:
        from ..._steps.join import check_mode

        yield from check_mode.expected(host, urls, rehearsal)


def for_join(host: Host, params: options.Params) -> Step:
    rehearsal = params["rehearsal"]
    follows_server = bool(rehearsal and rehearsal.get("shared_settings"))
    wanted = replace(options.wanted(params), package=params["package"], upgrade=_upgrade(params), renew=params["renew"])
    access = _access(params, wanted)
    seconds = options.seconds(params, "health_timeout")
    terms = Terms(params["defer"], seconds, params["exclusive"], follows_server, params["keep_addons"])
    follow = Follow(options.seconds(params, "drain_timeout"), params["drain_discard"])
    maintenance_mark.require_none(host)
    yield from Join(host, wanted, access, terms, follow if params["follow"] else None).run()
    if rehearsal is not None and "shared_settings" not in rehearsal:
        yield Then(nothing, lambda: _upcoming(host, access.urls, rehearsal))
