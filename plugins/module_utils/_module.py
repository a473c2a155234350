"""The boundary between Ansible and the steps: arguments in, one step, result out."""

from __future__ import annotations

import contextlib
import socket
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from . import _precompiled  # noqa: F401
from ._core import values
from ._core.errors import KeelError, UnreachableError
from ._core.inputs import table, variables
from ._core.model import roles, tokens
from ._core.model.record import AUTHORITIES
from ._core.outcome import Outcome
from ._host.host import Host
from ._host.remote.s3 import Keys
from ._steps import executor
from ._steps.executor import Step

Params = Mapping[str, Any]

SECRET = {"type": "str", "no_log": True}
AUTHORITY_OPTIONS = {**{f"{part}_ca": SECRET for part in AUTHORITIES}, "ca_passphrase": SECRET}
ROLES = {"type": "list", "elements": "str", "choices": ["server", "agent", *roles.ALL]}
NODE_OPTIONS = {
    "settings": {"type": "dict"},
    "private_settings": SECRET,
    "roles": ROLES,
    "token": SECRET,
    "s3_access_key": SECRET,
    "s3_secret_key": SECRET,
}
HEALTH_TIMEOUT = {"type": "str", "default": table.VARIABLES["health_timeout"].default}
NODE_RULES = {"required_by": {"private_settings": "settings"}}


def settings(params: Params) -> dict[str, Any]:
    private = parsed(params, "private_settings", lambda text: values.mapping(text or {}))
    return {**variables.normalise(params["settings"]), **variables.normalise(private, private=True)}


def node_arguments(params: Params) -> dict[str, Any]:
    return {
        "settings": None if params["settings"] is None else settings(params),
        "roles": roles.expand(params["roles"] or ()),
        "token": params["token"] or "",
        "s3_keys": Keys((params["s3_access_key"] or "").strip(), (params["s3_secret_key"] or "").strip()),
    }


def authorities(params: Params) -> dict[str, str]:
    return {part: params[f"{part}_ca"] for part in AUTHORITIES if not variables.is_unset(params[f"{part}_ca"])}


def parsed(params: Params, option: str, parse: Callable[[Any], Any]) -> Any:
    try:
        return parse(params[option])
    except ValueError as error:
        raise KeelError(f"The option {option} {error}") from None


def seconds(params: Params, option: str) -> int:
    return int(parsed(params, option, values.duration))


def _result(outcome: Outcome, *, diff: bool) -> dict[str, Any]:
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


def run(options: Mapping[str, Any], step: Callable[[Host, Params], Step], **rules: Any) -> None:
    """`rules` are Ansible's, between options, such as `required_together`."""
    module = AnsibleModule(argument_spec=dict(options), supports_check_mode=True, **rules)
    for name in ("token", "new_token"):
        # Ansible masks a secret only as it was given, not without its pin or final newline.
        with contextlib.suppress(KeelError):
            module.no_log_values.add(tokens.parse(module.params.get(name) or "").secret)
    try:
        outcome = executor.execute(step(Host(), module.params), check_mode=module.check_mode)
    except Exception as error:
        message = f"{socket.gethostname()}: {_explain(error)}"
    else:
        for warning in outcome.warnings:
            module.warn(warning)
        module.exit_json(**_result(outcome, diff=module._diff))
    # Outside the handler, where Ansible would add a traceback.
    module.fail_json(msg=message)
