# GNU General Public License v3.0 or later (see LICENSE)
"""Gather on the controller what the inventory needs in an air gap."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import KeelError
from ..plugin_utils._action import Action, Result
from ..plugin_utils._bundle import order
from ..plugin_utils._bundle.gathering import Gathering


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        self.validated({})
        gathering = Gathering(order.read(self.run_of(task_vars)), check_mode=bool(self._task.check_mode))
        try:
            gathering.run()
            result: Result = {"summary": [*gathering.summary(), *gathering.warnings]}
        except KeelError as error:
            result = {"failed": True, "msg": "\n- ".join([str(error), *gathering.warnings])}
        return {**result, "changed": bool(gathering.changes), "changes": gathering.changes}
