# GNU General Public License v3.0 or later (see LICENSE)
"""The first task of a role's entry point: refuse a play that cannot work, and tell whether to survey. Not public."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._action import Action, Result
from ..plugin_utils._registered import KEPT_PLAN, PLAN, Registered

OPTIONS = {
    # The operations whose plan serves, if the operator has made it with the role `survey`.
    "accepts": {"type": "list", "elements": "str", "default": []},
    # The entry point only tells what was done, so whichever plan it was done by serves.
    "any_plan": {"type": "bool", "default": False},
}


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options, run = self.validated(OPTIONS), Registered(task_vars, self._templar)
        self.require_lockstep()
        planned = task_vars.get(PLAN) or {}
        if "id" not in planned or any(run.of(name, PLAN).get("id") != planned["id"] for name in run.batch):
            return {"has_plan": False}
        # Any other plan was made for work that has since been done, so it describes hosts as they no longer are.
        is_kept = str(task_vars.get(KEPT_PLAN)) == str(planned["id"])
        return {"has_plan": options["any_plan"] or (is_kept and planned["operation"] in options["accepts"])}
