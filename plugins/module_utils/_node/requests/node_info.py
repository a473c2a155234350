from __future__ import annotations

from ..._core import formats
from ..._core.model.survey import Survey
from ..._host.host import Host
from ..._steps import on_node
from ..._steps.executor import Report, Step
from ..._steps.node import node_info
from . import options


def step(host: Host, params: options.Params) -> Step:
    offered = [params[name] for name in ("token", "new_token") if params[name]]
    settings = options.settings(params)

    def look() -> Survey:
        return node_info.survey(
            host, offered, with_checks=params["checks"], with_kubeadm=params["kubeadm"], settings=settings
        )

    survey = on_node.settled(host, look, lambda found: found.membership.works) if params["wait"] else look()
    yield Report({"node": formats.plain(survey)})
