from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ...module_utils._core.model import roles
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._core.rules.topology import names
from .. import _drains, _selection, _task_files, _variables
from .._call import Options, call, the_cluster
from .._drains import Drained
from .._operation import RUN_STATUS, Operation
from .._run import Run
from .._run_state import Surveyed


@dataclass(frozen=True)
class Progress:
    done: tuple[str, ...] = ()
    unfinished: tuple[str, ...] = ()


def _path(plan: Plan) -> Path:
    """Ansible would look beside the collection's playbook."""
    return Path(plan.given["maintenance_tasks"]).expanduser().absolute()


def _file_problem(path: Path) -> str:
    try:
        data = path.read_bytes()
        tasks = yaml.load(data, yaml.BaseLoader)
    except OSError as error:
        return f"cannot be read on the controller ({error.strerror}). Correct that."
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        return f"is not valid YAML{f', near line {mark.line + 1}' if mark else ''}. Correct it."
    if data.startswith(b"$ANSIBLE_VAULT"):
        return ""
    if not (tasks and isinstance(tasks, list) and all(isinstance(each, dict) for each in tasks)):
        return "holds no list of tasks. See examples/maintenance/patch.yml."
    return "is a playbook. Give only the list of its tasks." if any("hosts" in each for each in tasks) else ""


def _batches(run: Run) -> list[list[InventoryHost]]:
    """What an earlier run has left cordoned comes first, so that no more is out of service than then."""
    progress, size = run.result(Progress), int(run.plan.given.get("maintenance_batch", 1))
    left = [host for host in _selection.joined(run) if host.node_name not in progress.done]
    unfinished = [host for host in left if host.node_name in progress.unfinished]
    found = []
    for hosts in (unfinished, [host for host in left if host not in unfinished]):
        agents = [host for host in hosts if not roles.is_server(host.roles)]
        found += [[host] for host in hosts if roles.is_server(host.roles)]
        found += [agents[start : start + size] for start in range(0, len(agents), size)]
    return found


def _batch(run: Run) -> list[str]:
    """Returns node names. In an operator's play, the agents of Ansible's batch go together."""
    if roles.is_server(run.host.roles):
        return []
    hosts = (run.result(Surveyed, name).host for name in run.batch)
    return [host.node_name for host in hosts if host and not roles.is_server(host.roles)]


def maintenance_tasks(run: Run) -> str:
    return str(_path(run.plan))


def maintenance_batches(run: Run) -> list[int]:
    return [len(batch) for batch in _batches(run)] or [1]


@call(Progress, about=the_cluster)
def ask_progress(run: Run) -> Options:
    return {"tasks": run.plan.tasks_digest}


@call(Drained)
def begin_maintenance(run: Run) -> Options:
    return {**_drains.drain(run), "tasks": run.plan.tasks_digest, "batch": _batch(run)}


@call()
def end_maintenance(run: Run) -> Options:
    boot_id = run.result(Drained, run.name).boot_id if run.flag("_node_has_rebooted") else ""
    return {**_drains.maintenance(run, "ended"), "tasks": run.plan.tasks_digest, "boot_id": boot_id}


@call()
def give_up_maintenance(run: Run) -> Options:
    return {**_drains.maintenance(run, "failed"), "tasks": run.plan.tasks_digest}


@call()
def forget_progress(run: Run) -> Options:
    nodes = [host.node_name for host in run.all if host.joined or host.silence]
    return {"tasks": run.plan.tasks_digest, "finish": nodes}


class Maintain(Operation):
    needs_every_host = True
    results = (Progress,)
    selections = {"unmaintained": lambda run: [host for batch in _batches(run) for host in batch]}
    questions = (maintenance_tasks, maintenance_batches)

    def plan(self, draft: Draft) -> Plan:
        problems = ["maintain needs keel_maintenance_tasks. Set it to a file such as examples/maintenance/patch.yml."]
        if "maintenance_tasks" in draft.plan.given:
            path = _path(draft.plan)
            problems = [f"keel_maintenance_tasks: {path} {each}" for each in filter(None, [_file_problem(path)])]
        return super().plan(replace(draft, problems=(*draft.problems, *problems)))

    def with_files(self, run: Run, plan: Plan, loader: Any) -> Plan:
        def variable(name: str) -> Any:
            return _variables.read(run.templar, run.variables, [name])[0].get(name)

        return replace(plan, tasks_digest=_task_files.digest(_path(plan), loader, variable))

    def summary(self, run: Run) -> list[str]:
        earlier = [host for host in run.playing_nodes if host.node_name in run.result(Progress).done]
        now = [host for host in run.playing_nodes if host not in earlier]
        resumed = [f"An unfinished run had already done {names(earlier)}."] if earlier else []
        return [*resumed, f"Maintained and healthy: {names(now) or 'no node'}. {RUN_STATUS}"]


OPERATION = Maintain()
