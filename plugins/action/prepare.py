# GNU General Public License v3.0 or later (see LICENSE)
"""Ship the node package and the controller's artifacts: only those that the host lacks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._core import formats
from ..module_utils._core.components import needs
from ..module_utils._core.components.needs import Binary, Shipment
from ..module_utils._core.errors import refuse_all
from ..module_utils._core.inputs import variables
from ..module_utils._core.model import roles
from ..module_utils._core.model.settings import Versions
from ..module_utils._core.model.survey import InventoryHost, Survey
from ..module_utils._core.rules import preflight
from ..modules.prepare import OPTIONS
from ..plugin_utils import _artifacts, _node_package, _shipping
from ..plugin_utils._action import Action, Result


def _artifacts_for(survey: Survey, directory: str, binaries: list[Binary], *, images: bool) -> dict[str, Path]:
    root, architecture = _artifacts.root(directory), needs.ARCHITECTURES[survey.architecture]
    found = {
        **_artifacts.binaries(root, binaries, architecture),
        **(_artifacts.images(root, architecture) if images else {}),
    }
    return {path: source for path, source in found.items() if path not in survey.installed.programs}


class ActionModule(Action):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options = self.validated(OPTIONS)
        arguments.pop("survey", None)
        node = options["survey"]
        if node is None:
            result = self.module("node_info", {}, task_vars)
            if "node" not in result:
                return result
            node = result["node"]
        survey = formats.build(Survey, node, "The survey")
        node_roles = roles.expand(options["roles"] or ["server"])
        refuse_all(list(preflight.system(InventoryHost("", node_roles, survey=survey))))
        settings, installed = variables.normalise(options["settings"] or {}), survey.installed
        binaries = needs.lacking(node_roles, Versions().overridden(settings), installed.programs)
        local = {}
        if "artifacts_dir" in settings:
            local = _artifacts_for(survey, settings["artifacts_dir"], binaries, images=roles.runs_pods(node_roles))
        package = _node_package.path()
        has_packages = set(needs.packages(node_roles, settings)) <= set(installed.packages)
        is_linked = installed.package == package and not (installed.lacks_plugins and roles.runs_pods(node_roles))
        is_whole = package in installed.programs and not (binaries or local)
        if has_packages and is_linked and is_whole and not options["standby"]:
            return {"changed": False, "changes": []}
        shipment = Shipment(package, _shipping.ship(self, local, package=package not in installed.programs))
        return self.module("prepare", {**arguments, "shipment": formats.plain(shipment)}, task_vars)
