# GNU General Public License v3.0 or later (see LICENSE)
"""Ship a snapshot and its tokens from the controller to the host that restores it."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ..module_utils._core.backups import names
from ..module_utils._core.errors import KeelError, refuse_all
from ..module_utils._core.inputs import variables
from ..module_utils._core.model import tokens
from ..module_utils._core.pki.sealing import WrongTokenError
from ..module_utils._core.rules import restoring
from ..module_utils._host.linux.disk import Disk
from ..module_utils._host.store import snapshot_contents
from ..modules.restore import OPTIONS
from ..plugin_utils._action import Result
from ..plugin_utils._snapshot_action import SnapshotAction


def _examined(path: Path, options: dict[str, Any], found_tokens: str) -> Result:
    """Returns nothing if only a server may have the token."""
    given = [tokens.server_secret(options[name]) for name in ("token", "new_token") if options[name]]
    at_hand = given if options["token"] else [*given, *found_tokens.splitlines()]
    try:
        contents = snapshot_contents.examine(Disk(), path, options["snapshot"], at_hand)
    except WrongTokenError:
        if options["token"]:
            raise
        return {}
    record, stated = contents.record, variables.normalise(options["settings"] or {})
    refuse_all(restoring.problems(record, stated, options["cluster_id"], options["confirm"]))
    snapshot = snapshot_contents.dated(names.read(options["snapshot"], path.stat().st_mtime), contents)
    return restoring.told(record, [restoring.described(snapshot, record.versions, time.time())])


class ActionModule(SnapshotAction):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options = self.validated(OPTIONS)
        if options["state"] == "recalled" and not self._task.no_log:
            raise KeelError("The state recalled returns secrets. Set no_log: true on its task.")
        if options["state"] != restoring.STAGED:
            return self.module("restore", arguments, task_vars)
        arguments, path = self.with_tokens(arguments, options), self.local_file(options)
        # In check mode a blank host has no library with which to open the file.
        if path and self._task.check_mode and (told := _examined(path, options, arguments.get("other_tokens", ""))):
            return {**self.module("restore", {**arguments, "examined": True}, task_vars), **told}
        return self.module("restore", self.with_upload(arguments, path), task_vars)
