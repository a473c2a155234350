# GNU General Public License v3.0 or later (see LICENSE)
"""Runs each module that needs nothing from the controller but the node package. meta/runtime.yml lists them."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Action, Result


class ActionModule(Action):
    _supports_async = True

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        name = str(self._task.action).rpartition(".")[2]
        return self.module(name, arguments, task_vars, background=bool(self._task.async_val))
