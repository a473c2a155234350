from __future__ import annotations

from ..._core import values
from ..._core.components.labels_and_taints import LabelsAndTaints
from ..._core.inputs import addons, charts, variables
from ..._core.model import roles
from ..._core.outcome import Change
from ..._host.host import Host
from ..._steps import on_node
from ..._steps.addons.wanted import Addons, Wanted
from ..._steps.cluster import manifests
from ..._steps.executor import Step
from . import options


def _addons(text: str | None) -> Addons | None:
    if not text:
        return None
    given = values.mapping(text)
    checked = None if given.get("values") is None else addons.chart_values(given["values"])
    archives, stated = (values.mapping(given.get(name) or {}) for name in ("archives", "stated"))
    return Addons(checked, archives, variables.normalise(stated))


def for_cluster_config(host: Host, params: options.Params) -> Step:
    theirs = options.parsed(params, "manifests", values.objects)
    settings = options.parsed(params, "chart_settings", lambda text: values.mapping(text or {}))
    wanted = Wanted(
        options.parsed(params, "charts", charts.parse),
        variables.normalise(settings, private=True),
        options.parsed(params, "addons", _addons),
        has_manifests=bool(theirs),
    )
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

        return cluster_config.run(host, nodes, theirs, wanted, params["skip"])

    def expected() -> Step:
        yield Change("apply", "role bindings, node labels and CoreDNS")
        yield from (Change("apply", manifests.label(each)) for each in theirs if "manifests" not in params["skip"])
        yield from () if "charts" in params["skip"] else wanted.expected()

    return on_node.once_joined(host, configure, expected)
