# GNU General Public License v3.0 or later (see LICENSE)
"""Ship a snapshot from the controller to the host that restores it."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import KeelError
from ..module_utils._core.rules import restoring
from ..module_utils._host.linux.disk import Disk
from ..module_utils._host.store import snapshots
from ..modules.restore import OPTIONS
from ..plugin_utils import _secret_files
from ..plugin_utils._action import Action, Result


class ActionModule(Action):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options = self.validated(OPTIONS)
        snapshot = options["snapshot"] or restoring.LATEST
        if options["state"] == restoring.STAGED and restoring.is_file(snapshot):
            path = _secret_files.path_of(snapshot)
            if not path.is_file():
                raise KeelError.unchanged(
                    f"{path} is no file on the controller.",
                    "Set keel_snapshot to a file, an s3:// URL, latest or survivor.",
                )
            if self._task.check_mode:
                snapshots.check(Disk(), path, snapshot)
            else:
                arguments["upload"] = f"{self.temporary_directory()}/snapshot.db"
                self._transfer_file(str(path), arguments["upload"])
        return self.module("restore", arguments, task_vars)
