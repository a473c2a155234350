# GNU General Public License v3.0 or later (see LICENSE)
"""Ship the node package and the controller's artifacts: only those that the host lacks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils._core import formats
from ..module_utils._core.components import needs
from ..module_utils._core.components.needs import Binary, Shipment
from ..module_utils._core.distributions import supported
from ..module_utils._core.errors import refuse_all
from ..module_utils._core.inputs import variables
from ..module_utils._core.model import roles
from ..module_utils._core.model.settings import Versions
from ..module_utils._core.model.survey import InventoryHost, Survey
from ..module_utils._core.rules import preflight
from ..modules.prepare import OPTIONS
from ..plugin_utils import _artifacts, _node_package, _shipping
from ..plugin_utils._action import Action, Result


def _artifacts_for(host: InventoryHost, versions: Versions, binaries: list[Binary]) -> dict[str, Path]:
    root, architecture = _artifacts.root(host.given["artifacts_dir"]), needs.ARCHITECTURES[host.survey.architecture]
    found = _artifacts.binaries(root, binaries, architecture)
    if roles.runs_pods(host.roles):
        found.update(_artifacts.images(root, architecture))
        found.update(_artifacts.optional(root, needs.crictl(versions), architecture))
    return {path: source for path, source in found.items() if path not in host.survey.installed.programs}


def _is_set_up(host: InventoryHost, settings: dict[str, Any]) -> bool:
    """But for its binaries."""
    installed, package = host.survey.installed, _node_package.path()
    has_packages = set(supported.to_install(host.survey.system, host.roles, settings)) <= set(installed.packages)
    lacks_links = roles.runs_pods(host.roles) and (installed.lacks_plugins or installed.has_stray_runtime)
    return has_packages and not lacks_links and installed.package == package and package in installed.programs


class ActionModule(Action):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options = self.validated(OPTIONS)
        arguments.pop("survey", None)
        node, given = options["survey"], variables.normalise(options["settings"] or {})
        if node is None:
            asked: dict[str, Any] = {
                name: arguments[name] for name in ("settings", "private_settings") if name in arguments
            }
            result = self.module("node_info", asked, task_vars)
            if "node" not in result:
                return result
            node = result["node"]
        survey = _artifacts.with_versions(formats.build(Survey, node, "The survey"), given)
        host = InventoryHost("", roles.expand(options["roles"] or ["server"]), given, survey=survey)
        refuse_all(list(preflight.system(host)))
        versions = (host.membership.versions if host.membership.cluster_name else survey.versions).overridden(given)
        settings = {**given, **host.runtime, "kubernetes_version": versions.kubernetes, "etcd_version": versions.etcd}
        present, package = survey.installed.programs, _node_package.path()
        binaries = [each for each in needs.binaries(host.roles, versions, settings) if each.path not in present]
        local = _artifacts_for(host, versions, binaries) if "artifacts_dir" in given else {}
        if _is_set_up(host, settings) and not (binaries or local or options["standby"]):
            return {"changed": False, "changes": []}
        shipment = Shipment(package, _shipping.ship(self, local, package=package not in present))
        return self.module(
            "prepare", {**arguments, "settings": settings, "shipment": formats.plain(shipment)}, task_vars
        )
