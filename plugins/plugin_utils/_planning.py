from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..module_utils._core.errors import KeelError, refuse_all
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules.planning import Plan
from . import _charts, _controller_checks, _inventory, _surveying, operations
from ._operation import Operation
from ._run import Run
from ._run_state import PlanIds, Planned, Surveyed, SurveyedOutside

_WAY_OUT = "Use the role kubekeel.cluster.survey, or the tasks that ansible-doc kubekeel.cluster.plan shows."


def surveyed(run: Run) -> list[InventoryHost]:
    """No server may be left out: it could hold the cluster, and a second one would be founded."""
    found = {name: run.state.get(Surveyed, name) for name in run.batch}
    if missing := [name for name, each in found.items() if each is None]:
        raise KeelError.unchanged(f"There is no survey of {', '.join(missing)}.", _WAY_OUT)
    found.update({name: run.state.get(SurveyedOutside, name) for name in _surveying.excluded_servers(run)})
    if missing := [name for name, each in found.items() if each is None]:
        raise KeelError.unchanged(f"There is no survey of {', '.join(missing)}, outside this play.", _WAY_OUT)
    return [each.host for each in found.values() if each and each.host]


def _checked(
    run: Run, operation: Operation, hosts: list[InventoryHost], loader: Any, show: Callable[[str], None]
) -> Plan:
    inventory = _inventory.Inventory(run, hosts)
    unsurveyed = inventory.unsurveyed()
    problems = _controller_checks.files(operation, operation.variables([*hosts, *unsurveyed])[0])
    if len(run.batch) < len(run.variables["ansible_play_hosts"]):
        problems += operation.serial_problems(hosts)
    plan = replace(operation.make_plan(hosts, problems, unsurveyed), secret_holders=inventory.secret_holders())
    plan = operation.with_files(run, plan, loader)
    problems = []
    if operation.installs or operation.applies_manifests:
        plan, problems = _charts.examined(run, plan, hosts, upgrades=operation.upgrades)
    problems += inventory.secret_conflicts(_charts.holders(plan) if operation.applies_manifests else ())
    # The checks below depend on the plan's versions and founder.
    if announcement := operation.announcement(hosts, plan):
        show("\n".join(announcement))
    problems += _controller_checks.artifacts(hosts, plan) if operation.installs else []
    problems += _controller_checks.token_file(operation.token_variable(plan), run.variables, plan)
    problems += [] if run.check_mode else operation.unconfirmed(plan)
    refuse_all([*problems, *inventory.secret_conflicts(operation.secrets(plan))])
    operation.check_secrets(lambda secret: _inventory.cluster_secret(run, plan, secret), hosts, plan)
    return replace(plan, warnings=tuple(map(str, plan.warnings)))


def plan(
    run: Run, operation: str, hosts: list[InventoryHost], loader: Any, show: Callable[[str], None], *, keep: bool
) -> tuple[int, Plan]:
    """Returns the plan with its id. It ends the earlier plans of the play's hosts, even if it is refused."""
    batch, new_id = dict.fromkeys(run.batch), max(run.plan_ids.values(), default=0) + 1
    earlier = {name: each for name, each in run.plan_ids.items() if name not in batch}
    run.state.put(PlanIds({**earlier, **dict.fromkeys(batch, new_id)}))
    made = _checked(run, operations.named(operation), hosts, loader, show)
    run.state.put(Planned(operation, made, tuple(host for host in hosts if not host.in_run), keep), str(new_id))
    return new_id, made


def is_shared(run: Run) -> bool:
    return bool(run.planned.operation) and all(run.plan_ids.get(name) == run.plan_id for name in run.batch)
