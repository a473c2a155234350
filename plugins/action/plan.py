# GNU General Public License v3.0 or later (see LICENSE)
"""Turn the surveys into one validated plan. It runs once, on the controller."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from ansible.utils.display import Display

from ..module_utils._core import formats
from ..module_utils._core.errors import KeelError, refuse_all
from ..module_utils._core.model.survey import InventoryHost
from ..plugin_utils import _charts, _controller_checks, _host_questions, _inventory, operations
from ..plugin_utils._action import Action, Result
from ..plugin_utils._registered import EXCLUDED, SURVEY, Registered, host_in

OPTIONS = {"operation": {"type": "str", "required": True}, "defer_refusal": {"type": "bool", "default": False}}
# A refusal stops the whole run however many hosts it fails, and Ansible prints a message for each.
_MOST_FAILED = 10
_WAY_OUT = "Use the role kubekeel.cluster.survey, or the tasks that ansible-doc kubekeel.cluster.plan shows."


def _surveyed(run: Registered) -> list[InventoryHost]:
    """No server may be left out: it could hold the cluster, and a second one would be founded."""
    results = {name: run.of(name, SURVEY) for name in run.batch}
    if missing := [name for name, result in results.items() if "host" not in result]:
        raise KeelError.unchanged(f"No survey of {', '.join(missing)} is registered as {SURVEY}.", _WAY_OUT)
    delegated = {host.name: host for host in map(host_in, run.variables.get(EXCLUDED, {}).get("results", ())) if host}
    excluded = _host_questions.excluded_servers(run)
    if missing := [name for name in excluded if name not in delegated]:
        raise KeelError.unchanged(
            f"No survey of {', '.join(missing)}, outside this play, is registered as {EXCLUDED}.", _WAY_OUT
        )
    return [*filter(None, map(host_in, results.values())), *(delegated[name] for name in excluded)]


def _at_fault(error: KeelError, run: Registered, hosts: list[InventoryHost]) -> list[str]:
    """A refusal that is about no host of the run goes to one that does not answer, or else to one of the cluster."""
    in_run = [host for host in hosts if host.in_run]
    others = [host.name for host in sorted(in_run, key=lambda host: not host.silence)]
    return [name for name in run.batch if name in error.hosts][:_MOST_FAILED] or [*others, *run.batch][:1]


class ActionModule(Action):
    _requires_connection = False

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options, run = self.validated(OPTIONS), Registered(task_vars, self._templar)
        self.require_lockstep()
        hosts = _surveyed(run)
        try:
            return self._plan(options["operation"], run, hosts)
        except KeelError as error:
            if not options["defer_refusal"]:
                raise
            return {"refusal": str(error), "at_fault": _at_fault(error, run, hosts)}

    def _plan(self, name: str, run: Registered, hosts: list[InventoryHost]) -> Result:
        operation = operations.named(name)
        inventory = _inventory.Inventory(run, hosts)
        unsurveyed = inventory.unsurveyed()
        problems = _controller_checks.files(operation, operation.variables([*hosts, *unsurveyed])[0])
        if len(run.batch) < len(run.variables["ansible_play_hosts"]):
            problems += operation.serial_problems(hosts)
        plan = replace(operation.make_plan(hosts, problems, unsurveyed), secret_holders=inventory.secret_holders())
        plan = operation.with_files(run, plan, self._loader)
        plan, problems = (
            _charts.examined(run, plan) if operation.installs or operation.applies_manifests else (plan, [])
        )
        problems += inventory.secret_conflicts(["charts"] if operation.applies_manifests else ())
        # These depend on the plan's versions and founder.
        if announcement := operation.announcement(hosts, plan):
            Display().display("\n".join(announcement))
        problems += _controller_checks.artifacts(hosts, plan) if operation.installs else []
        problems += [] if run.check_mode else operation.unconfirmed(plan)
        refuse_all([*problems, *inventory.secret_conflicts(operation.secrets(plan))])
        operation.check_secrets(lambda secret: _inventory.cluster_secret(run, plan, secret), hosts, plan)
        for warning in plan.warnings:
            Display().warning(warning)
        plan = replace(plan, warnings=tuple(map(str, plan.warnings)))
        return {"plan": formats.plain(plan), "operation": name, "id": time.monotonic_ns()}
