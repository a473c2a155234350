"""How our modules run where the operator has not said. A variable would win over ansible.cfg and the environment."""

from __future__ import annotations

import contextlib
from typing import Any

from ansible import constants

from ..module_utils._core import layout
from ._run import Run

_INTERPRETER = "ansible_python_interpreter"
_ROLES_DEFAULT = "{{ lookup('kubekeel.cluster.run', 'interpreter') }}"


def interpreter(_run: Run) -> str:
    """The roles' default reaches the operator's own tasks too. It only spares them Ansible's search and its warning."""
    configured = str(constants.config.get_config_value("INTERPRETER_PYTHON"))
    return layout.PYTHON if configured.startswith("auto") else configured


def uses_our_python(delegate: str | None, task_vars: dict[str, Any]) -> bool:
    """`task_vars` are those that `apply` has returned."""
    target = task_vars["ansible_delegated_vars"][delegate] if delegate else task_vars
    return bool(target[_INTERPRETER] == layout.PYTHON)


def apply(connection: Any, delegate: str | None, task_vars: dict[str, Any]) -> dict[str, Any]:
    """Returns the variables to run a module with. Its libraries are those of the distribution's Python."""
    target = task_vars["ansible_delegated_vars"][delegate] if delegate else task_vars
    # Not every kind of connection has this option. Ansible adds its own value to the variables, but not to `vars`.
    with contextlib.suppress(KeyError):
        if connection.get_option_and_origin("pipelining", hostvars=target.get("vars", target))[1] == "default":
            connection.set_option("pipelining", True)
    if target.get(_INTERPRETER, _ROLES_DEFAULT) != _ROLES_DEFAULT:
        return task_vars
    target = {**target, _INTERPRETER: layout.PYTHON}
    return {**task_vars, "ansible_delegated_vars": {delegate: target}} if delegate else target
