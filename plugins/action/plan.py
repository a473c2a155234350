# GNU General Public License v3.0 or later (see LICENSE)
"""Turn the surveys into one validated plan. It runs once, on the controller."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..module_utils._core import formats, planning
from ..plugin_utils._action import Action, Result
from ..plugin_utils._registered import EXCLUDED, SURVEY, host_in


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        results = [task_vars["hostvars"][name].get(SURVEY) for name in task_vars["ansible_play_hosts"]]
        results += task_vars[EXCLUDED].get("results", [])
        plan = planning.make(arguments["operation"], [host for host in map(host_in, results) if host is not None])
        for warning in plan.warnings:
            Display().warning(warning)
        return {"plan": formats.plain(plan)}
