# GNU General Public License v3.0 or later (see LICENSE)
"""Write what `diagnose` has gathered on the hosts into one archive on the controller."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Action, Result
from ..plugin_utils.operations import diagnose


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        self.validated({})
        run = self.run_of(task_vars)
        path = diagnose.destination(run.plan)
        if not self._task.check_mode:
            diagnose.write_archive(run, path)
        run.state.put(diagnose.Archived(str(path)))
        return {"changed": True, "changes": [f"write {path} on the controller"], "dest": str(path)}
