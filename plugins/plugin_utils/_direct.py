"""Starts the node package without AnsiballZ, for options that the collection has made itself.

AnsiballZ is built anew for each module in each run, and a host compiles it for each task. That is half of a short task.
"""

from __future__ import annotations

import importlib
import json
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase

from ..module_utils import _launcher, _module
from ..module_utils._core import layout, redaction
from ..module_utils._core.errors import KeelError
from ..module_utils._core.rules import idle_tasks
from . import _connection_defaults

_LAUNCHER = Path(_launcher.__file__).read_bytes()
_COMMAND = f"{layout.PYTHON} -I -c 'import sys; exec(sys.stdin.buffer.read({len(_LAUNCHER)}))'"
# With such keys a host could steer the controller.
_RESERVED = ("_ansible", "ansible_", "add_host", "add_group")


def is_possible(action: ActionBase, task_vars: dict[str, Any]) -> bool:
    """Where the operator has turned pipelining off, or chosen another Python, the module runs as any other does."""
    is_piped = not action._task.async_val and action._is_pipelining_enabled("new")
    return bool(is_piped) and _connection_defaults.uses_our_python(action._task.delegate_to, task_vars)


def _result(output: dict[str, Any]) -> dict[str, Any]:
    """A login may print lines of its own."""
    try:
        result = json.loads(next(line for line in reversed(output["stdout"].split("\n")) if line.startswith('{"')))
    except (StopIteration, ValueError):
        return {
            "failed": True,
            "msg": f"The module ended with status {output['rc']}, and gave no result.",
            "rc": output["rc"],
            "module_stdout": output["stdout"],
            "module_stderr": output["stderr"],
        }
    return {key: value for key, value in result.items() if not key.startswith(_RESERVED)}


def run(
    action: ActionBase, name: str, arguments: dict[str, Any], task_vars: dict[str, Any], package: bytes
) -> dict[str, Any]:
    """`package` is a copy of the node package for a host that lacks it."""
    task, options = action._task, importlib.import_module(f"...modules.{name}", __name__).OPTIONS
    checked = ArgumentSpecValidator({**options, **_module.LAUNCHER_OPTIONS}).validate(arguments)
    params = checked.validated_parameters
    secrets = _module.secrets(options, params)
    if checked.error_messages:
        raise KeelError(redaction.without("; ".join(checked.error_messages), secrets))
    is_logged = not (task.no_log or constants.config.get_config_value("DEFAULT_NO_TARGET_SYSLOG", variables=task_vars))
    request = {
        "name": name,
        "params": params,
        "secrets": secrets,
        "service": layout.TASK_SOCKET if idle_tasks.is_offered(name, params) else "",
        "modes": {"check_mode": bool(task.check_mode), "diff": bool(task.diff), "no_log": bool(task.no_log)},
        # The host's log gets the options' names alone.
        "logged": " ".join(filter(params.get, options)) or "no option" if is_logged else "",
        "facility": str(task_vars.get("ansible_syslog_facility", constants.DEFAULT_SYSLOG_FACILITY)),
    }
    output = action._low_level_execute_command(
        f"{action._compute_environment_string()} {_COMMAND}".strip(),
        in_data=b"".join((_LAUNCHER, json.dumps(request).encode(), b"\n", package)),
    )
    shown = {key: "(hidden)" if options[key].get("no_log") else params[key] for key in options if key in arguments}
    return {**_result(output), "invocation": {"module_args": shown}}
