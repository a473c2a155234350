# GNU General Public License v3.0 or later (see LICENSE)
"""Turn the surveys into one validated plan. It runs once, on the controller."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ansible.utils.display import Display

from ..module_utils._core import formats
from ..module_utils._core.errors import refuse_all
from ..module_utils._core.inputs import scopes
from ..module_utils._core.rules import planning, topology
from ..plugin_utils import _controller_checks
from ..plugin_utils._action import Action, Result
from ..plugin_utils._inventory import Inventory
from ..plugin_utils._registered import EXCLUDED, PLAN, SURVEY, Registered, host_in
from ..plugin_utils._run import Run

_USED_SECRETS = {
    topology.FOUND: ("token", *scopes.AUTHORITY_SECRETS),
    planning.RESTORE: ("token",),
    planning.ROTATE_TOKEN: ("new_token",),
    planning.OPERATE: scopes.AUTHORITY_SECRETS,
}


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        registered = Registered(task_vars)
        results = [registered.of(name, SURVEY) for name in task_vars["ansible_play_hosts"]]
        results += task_vars[EXCLUDED].get("results", [])
        operation, hosts = arguments["operation"], [host for host in map(host_in, results) if host is not None]
        inventory = Inventory(self._templar, registered, hosts)
        unsurveyed = inventory.unsurveyed()
        problems = _controller_checks.files(operation, scopes.of_run([*hosts, *unsurveyed])[0])
        plan = planning.make(operation, hosts, problems, unsurveyed)
        plan = replace(plan, secret_holders=inventory.secret_holders())
        # These depend on the plan's versions and founder.
        used = _USED_SECRETS.get(plan.action or operation, ())
        refuse_all([*_controller_checks.artifacts(operation, hosts, plan), *inventory.secret_conflicts(used)])
        if plan.action == topology.FOUND:
            run = Run({**task_vars, PLAN: {"plan": formats.plain(plan)}}, self._templar)
            _controller_checks.check_authorities({name: run.secret(name) for name in used}, hosts, plan)
        for warning in plan.warnings:
            Display().warning(warning)
        return {"plan": formats.plain(plan)}
