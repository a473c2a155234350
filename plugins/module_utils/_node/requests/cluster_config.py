from __future__ import annotations

import functools

from ..._core import values
from ..._core.components.labels_and_taints import LabelsAndTaints
from ..._core.inputs import charts, variables
from ..._core.model import roles
from ..._core.outcome import Change
from ..._host.host import Host
from ..._steps import on_node
from ..._steps.cluster import manifests, releases
from ..._steps.executor import Step
from . import options


def for_cluster_config(host: Host, params: options.Params) -> Step:
    theirs = options.parsed(params, "manifests", values.objects)
    wanted = options.parsed(params, "charts", charts.parse)
    settings = options.parsed(params, "chart_settings", lambda text: values.mapping(text or {}))
    install = functools.partial(releases.run, host, wanted, variables.normalise(settings, private=True))
    nodes = [
        LabelsAndTaints(
            each["name"],
            roles.expand(each["roles"]),
            options.parsed(each, "labels", values.labels),
            tuple(options.parsed(each, "taints", values.list_of(values.taint))),
        )
        for each in params["nodes"]
    ]

    def configure() -> Step:
        from ..._steps.cluster import cluster_config

        return cluster_config.run(host, nodes, theirs, install if wanted else None)

    def expected() -> Step:
        yield Change("apply", "role bindings, node labels and CoreDNS")
        yield from (Change("apply", manifests.label(each)) for each in theirs)
        yield from releases.expected(wanted)

    return on_node.once_joined(host, configure, expected)
