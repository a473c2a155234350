from __future__ import annotations

from dataclasses import fields

from ..._core.inputs import variables
from ..._core.model import settings
from ..._core.model.rollout import Rules
from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.rollout import control
from . import options


def for_rollout(host: Host, params: options.Params) -> Step:
    if params["state"] in ("advanced", "finished"):
        return control.wait(host, params["nodes"] if params["state"] == "advanced" else None)
    stated = variables.normalise(params["settings"])
    expected = stated.get("kubernetes_version", "")
    if params["state"] == "skipped":
        return control.left_behind(host, params["nodes"], expected)
    stated["batch"] = stated.get("upgrade_batch", Rules.batch)
    rules = Rules(**{each.name: stated[each.name] for each in fields(Rules) if each.name in stated})
    runtime = {**settings.runtime_of(stated), **{name: stated[name] for name in ("pause_image",) if name in stated}}
    order = control.Order(params["nodes"], runtime, rules, expected, params["state"] == "restored")
    return control.start(host, order)
