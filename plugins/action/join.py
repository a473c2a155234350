# GNU General Public License v3.0 or later (see LICENSE)
"""Bring a node's package up to date before its files are rendered, or its sync service would render them back."""

from __future__ import annotations

from typing import Any

from ..module_utils._core import formats
from ..module_utils._core.components.needs import Shipment
from ..plugin_utils import _node_package, _shipping
from ..plugin_utils._action import Action, Result


class ActionModule(Action):
    _supports_async = True

    def _install_package(self, task_vars: dict[str, Any]) -> Result:
        shipment = Shipment(_node_package.path(), _shipping.ship(self, {}, package=True))
        return self.module("prepare", {"roles": [], "shipment": formats.plain(shipment)}, task_vars)

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        # The module tells when the package is another, which spares all other runs a call.
        if not self._task.async_val:
            result = self.module("join", arguments, task_vars)
            if not result.get("package_outdated"):
                return result
        installed = self._install_package(task_vars)
        if installed.get("failed"):
            return installed
        result = self.module("join", arguments, task_vars, background=bool(self._task.async_val))
        if "changes" in result and installed["changed"]:
            result.update(changed=True, changes=[*installed["changes"], *result["changes"]])
        return result
