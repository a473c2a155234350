# GNU General Public License v3.0 or later (see LICENSE)
from __future__ import annotations

import time
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..module_utils._core import formats
from ..module_utils._core.errors import KeelError
from ..plugin_utils import _surveying, operations
from ..plugin_utils._action import Action, Result

OPTIONS = {"operation": {"type": "str", "required": True}, "host": {"type": "str"}}
# Before ansible-core 2.19, this is no failure of the connection.
_NO_PROMPT = "waiting for privilege escalation prompt"
_SUDO_RS = (
    "Ansible saw no prompt for the become password. For Ubuntu 26.04's sudo-rs, use ansible-core 2.21.6 or later, "
    "or set ansible_become_exe=sudo.ws for such hosts"
)


def _reason(error: AnsibleError, become: Any) -> str:
    if _NO_PROMPT in str(error) and become and become.name == "sudo" and become.get_option("become_pass"):
        return _SUDO_RS
    return (str(error).strip().splitlines() or ["no answer"])[-1][-200:]


class ActionModule(Action):
    _has_own_options = True

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        def node_info(asked: dict[str, Any]) -> Result:
            try:
                return self.module("node_info", asked, task_vars)
            except AnsibleError as error:
                if not isinstance(error, AnsibleConnectionFailure) and _NO_PROMPT not in str(error):
                    raise
                self._connection._shell.tmpdir = None
                raise _surveying.SilentError(_reason(error, self._connection.become)) from None

        options = self.validated(OPTIONS)
        operation, outside = operations.named(options["operation"]), str(options["host"] or "")
        if outside and (outside not in task_vars["groups"]["all"] or outside != self._task.delegate_to):
            raise KeelError(f"The option host must name the inventory host in delegate_to, and {outside} is not that.")
        host = _surveying.survey(self.run_of(task_vars), operation, outside, node_info, time.time)
        return {"host": formats.plain(host)}
