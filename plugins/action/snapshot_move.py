# GNU General Public License v3.0 or later (see LICENSE)
"""Carry a snapshot from one host to another, by way of a file in Ansible's temporary directory on the controller."""

from __future__ import annotations

import hashlib
import secrets
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError

from ..module_utils._core import awaited
from ..module_utils._core.errors import KeelError
from ..modules.snapshot_move import OPTIONS
from ..plugin_utils._action import Action, Result

# Ansible imports this file before it forks, so every task of a run has the same key, and no file has it.
_KEY = secrets.token_hex(24)


def _on_controller(offer: dict[str, Any]) -> Path:
    """Only its owner may enter that directory, and Ansible deletes it when the run ends."""
    name = hashlib.sha256(f"{offer.get('node_name')}/{offer.get('name')}".encode()).hexdigest()
    return Path(constants.DEFAULT_LOCAL_TMP, name)


class ActionModule(Action):
    def _offer(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        transit = {"transit": self.temporary_directory(), "transit_key": _KEY}
        result = self.module("snapshot_move", {**arguments, **transit}, task_vars)
        if "handover" in result:
            with awaited.during("fetching the snapshot"):
                self._connection.fetch_file(result.pop("handover"), str(_on_controller(result["offer"])))
        return result

    def _receive(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        local, upload = _on_controller(arguments["offer"]), f"{self.temporary_directory()}/snapshot.db"
        try:
            self._transfer_file(str(local), upload)
        finally:
            local.unlink(missing_ok=True)
        return self.module("snapshot_move", {**arguments, "transit": upload, "transit_key": _KEY}, task_vars)

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options = self.validated(OPTIONS)
        try:
            if options["state"] == "offered" and not self._task.check_mode:
                return self._offer(arguments, task_vars)
            if options["state"] == "received" and options["offer"] and not self._task.check_mode:
                return self._receive({**arguments, "offer": options["offer"]}, task_vars)
        except (AnsibleError, OSError) as error:
            raise KeelError(f"The snapshot could not be copied: {' '.join(str(error).split())}") from None
        return self.module("snapshot_move", arguments, task_vars)
