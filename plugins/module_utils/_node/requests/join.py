from __future__ import annotations

from typing import Any

from ..._core import layout, values
from ..._core.inputs import variables
from ..._core.model.settings import RUNTIME
from ..._host.host import Host
from ..._host.store import node_files
from ..._steps.executor import Step, Then, nothing
from ..._steps.join import join
from ..._steps.node import maintenance_mark
from ..._steps.node.node_request import NodeRequest, Upgrade
from . import options


def _admission(params: options.Params) -> dict[str, Any]:
    return {
        "urls": tuple(options.parsed(params, "urls", values.list_of(values.server_url(layout.JOIN_PORT)))),
        "pin": (params["pin"] or "").strip().lower().removeprefix("sha256:"),
        "epoch": params["epoch"],
    }


def _upgrade(params: options.Params) -> Upgrade | None:
    component = params["component"]
    runtime = None
    if component == "kubelet" and params["runtime"] is not None:
        given = variables.normalise(params["runtime"])
        runtime = {name: given[name] for name in (*RUNTIME, "pause_image") if name in given}
    return Upgrade(component, options.parsed(params, "version", values.version), runtime) if component else None


def _upcoming(host: Host, request: NodeRequest, rehearsal: dict[str, Any]) -> Step:
    if node_files.load(host) is not None:
        from ..._steps.join import check_mode

        yield from check_mode.expected(host, request, rehearsal)


def step(host: Host, params: options.Params) -> Step:
    rehearsal = params["rehearsal"]
    follows_server = bool(rehearsal and rehearsal.get("shared_settings"))
    request = NodeRequest(
        **options.node_arguments(params),
        **_admission(params),
        package=params["package"],
        exclusive=params["exclusive"],
        follows_server=follows_server,
        defer=params["defer"],
        renew=params["renew"],
        follow=params["follow"],
        drain_seconds=options.seconds(params, "drain_timeout"),
        drain_discard=params["drain_discard"],
        health_seconds=options.seconds(params, "health_timeout"),
        upgrade=_upgrade(params),
    )
    maintenance_mark.require_none(host)
    yield from join.run(host, request)
    if rehearsal is not None and "shared_settings" not in rehearsal:
        yield Then(nothing, lambda: _upcoming(host, request, rehearsal))
