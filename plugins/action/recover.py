# GNU General Public License v3.0 or later (see LICENSE)
"""Ship a snapshot and its tokens from the controller to the host that opens it."""

from __future__ import annotations

from typing import Any

from ..modules.recover import OPTIONS
from ..plugin_utils._action import Result
from ..plugin_utils._snapshot_action import SnapshotAction


class ActionModule(SnapshotAction):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        return self.launch("recover", OPTIONS, arguments, task_vars)
