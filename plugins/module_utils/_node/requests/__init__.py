"""Answers the collection's modules. The function for_NAME turns the options of the module NAME into a step."""

from __future__ import annotations

import contextlib
import importlib
import socket
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._core.errors import KeelError, UnreachableError
from ..._core.outcome import Outcome
from ..._host.host import Host
from ..._steps import executor
from .. import telling
from . import hiding
from .options import Params

# A module that is not listed has a file of its own name.
_SHARED_FILES = {
    "node": ("bootstrap", "diagnose", "node_check", "reset"),
    "backups": ("recover", "restore", "snapshot", "snapshot_move", "verify_backup"),
    "cluster": (
        *("ca_rotation", "cluster_info", "defragment", "drain_check", "join_token"),
        *("maintenance", "maintenance_progress", "removal", "upgrade"),
    ),
}


@dataclass(frozen=True)
class Answer:
    result: dict[str, Any]
    warnings: tuple[str, ...] = ()

    def for_ansible(self) -> dict[str, Any]:
        return {**self.result, **({"warnings": list(self.warnings)} if self.warnings else {})}


def handler(module: str) -> Callable[[Host, Params], executor.Step]:
    file = next((file for file, modules in _SHARED_FILES.items() if module in modules), module)
    return getattr(importlib.import_module(f"{__name__}.{file}"), f"for_{module}")  # type: ignore[no-any-return]


def execute(host: Host, module: str, params: Params, *, check_mode: bool) -> Outcome:
    return executor.execute(handler(module)(host, params), check_mode=check_mode)


def result_of(outcome: Outcome, *, diff: bool) -> dict[str, Any]:
    result = {"changed": bool(outcome.changes), "changes": [str(each) for each in outcome.changes], **outcome.values}
    if diff and outcome.changes:
        shown = [
            {"before_header": each.target, "after_header": each.target, "before": each.before, "after": each.after}
            for each in outcome.changes
            if each.before != each.after
        ]
        result["diff"] = [*shown, {"prepared": "\n".join(result["changes"])}]
    return result


def _explain(error: Exception) -> str:
    if isinstance(error, UnreachableError):
        return f"The cluster stopped answering: {error}. Run the status playbook, then this one again."
    if isinstance(error, KeelError):
        return str(error)
    if isinstance(error, ImportError):
        return f"The Python package {error.name} is missing. Run prepare, and let Ansible use /usr/bin/python3 here."
    if isinstance(error, PermissionError):
        return f"{error}. Run as root, or with become."
    if isinstance(error, OSError):
        return f"{error}. Correct that, and run again."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__} in {Path(place.filename).name}, line {place.lineno}: {error}. "
        "This is a fault in kubekeel.cluster; please report it. Running again is safe."
    )


def told(params: Params, secrets: Sequence[str], *, no_log: bool) -> contextlib.AbstractContextManager[None]:
    """Progress passes Ansible by, which therefore cannot hide the secret options in it."""

    def hide(text: str) -> str:
        return hiding.in_message(text, params, secrets)

    return telling.to(params["progress_to"], hide, details=not no_log)


def answer(module: str, params: Params, secrets: Sequence[str] = (), *, check_mode: bool, diff: bool) -> Answer:
    """`secrets` are the values of the secret options."""
    try:
        outcome = execute(Host(), module, params, check_mode=check_mode)
    except Exception as error:
        message = f"{socket.gethostname()}: {_explain(error)}"
        return Answer({"failed": True, "msg": hiding.in_message(message, params, secrets)})
    return answer_of(outcome, params, secrets, diff=diff)


def answer_of(outcome: Outcome, params: Params, secrets: Sequence[str], *, diff: bool) -> Answer:
    warnings = tuple(hiding.in_message(each, params, secrets) for each in outcome.warnings)
    return Answer(hiding.in_result(result_of(outcome, diff=diff), params, secrets), warnings)
