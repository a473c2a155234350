# GNU General Public License v3.0 or later (see LICENSE)
from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..module_utils._core import formats
from ..module_utils._core.errors import KeelError
from ..module_utils._core.model.survey import InventoryHost
from ..plugin_utils import _planning, operations
from ..plugin_utils._action import Action, Result

_FLAG = {"type": "bool", "default": False}
OPTIONS = {"operation": {"type": "str", "required": True}, "defer_refusal": _FLAG, "keep": _FLAG}
# A refusal stops the whole run however many hosts it fails, and Ansible prints a message for each.
_MOST_FAILED = 10


def _at_fault(error: KeelError, batch: list[str], hosts: list[InventoryHost]) -> list[str]:
    """A refusal that is about no host of the run goes to one that does not answer, or else to one of the cluster."""
    in_run = [host for host in hosts if host.in_run]
    others = [host.name for host in sorted(in_run, key=lambda host: not host.silence)]
    return [name for name in batch if name in error.hosts][:_MOST_FAILED] or [*others, *batch][:1]


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options, run = self.validated(OPTIONS), self.run_of(task_vars)
        self.require_lockstep()
        name, hosts = str(options["operation"]), _planning.surveyed(run)
        try:
            plan_id, plan = _planning.plan(run, name, hosts, self._loader, Display().display, keep=options["keep"])
        except KeelError as error:
            operations.named(name).refused(run, hosts, error)
            if not options["defer_refusal"]:
                raise
            return {"refusal": str(error), "at_fault": _at_fault(error, run.batch, hosts)}
        for warning in plan.warnings:
            Display().warning(warning)
        return {"plan": formats.plain(plan), "operation": name, "id": plan_id}
