# GNU General Public License v3.0 or later (see LICENSE)
"""Turn the surveys into one validated plan. It runs once, on the controller."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..module_utils._core import formats, planning, topology
from ..module_utils._core.errors import refuse_all
from ..plugin_utils import _controller_checks, _variables
from ..plugin_utils._action import Action, Result
from ..plugin_utils._registered import EXCLUDED, SURVEY, host_in


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        results = [task_vars["hostvars"][name].get(SURVEY) for name in task_vars["ansible_play_hosts"]]
        results += task_vars[EXCLUDED].get("results", [])
        operation, hosts = arguments["operation"], [host for host in map(host_in, results) if host is not None]
        first = min((host for host in hosts if host.in_run), key=lambda host: host.name, default=None)
        plan = planning.make(operation, hosts, _controller_checks.files(operation, first.given) if first else ())
        # These two depend on the plan's versions and founder.
        refuse_all(_controller_checks.artifacts(operation, hosts, plan))
        if plan.action == topology.FOUND:
            source = task_vars["hostvars"][plan.founder]
            _controller_checks.check_authorities(
                _variables.read(self._templar, source, _controller_checks.CA_VARIABLES)[0]
            )
        for warning in plan.warnings:
            Display().warning(warning)
        return {"plan": formats.plain(plan)}
