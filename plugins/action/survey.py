# GNU General Public License v3.0 or later (see LICENSE)
from __future__ import annotations

import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._core import formats
from ..module_utils._core.errors import KeelError
from ..plugin_utils import _surveying, operations
from ..plugin_utils._action import Action, Result

OPTIONS = {"operation": {"type": "str", "required": True}, "host": {"type": "str"}}


class ActionModule(Action):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        def node_info(asked: dict[str, Any]) -> Result:
            try:
                return self.module("node_info", asked, task_vars)
            except AnsibleConnectionFailure as error:
                self._connection._shell.tmpdir = None
                raise _surveying.SilentError((str(error).strip().splitlines() or ["no answer"])[-1][-200:]) from None

        options = self.validated(OPTIONS)
        operation, outside = operations.named(options["operation"]), str(options["host"] or "")
        if outside and (outside not in task_vars["groups"]["all"] or outside != self._task.delegate_to):
            raise KeelError(f"The option host must name the inventory host in delegate_to, and {outside} is not that.")
        host = _surveying.survey(self.run_of(task_vars), operation, outside, node_info, time.time)
        return {"host": formats.plain(host)}
