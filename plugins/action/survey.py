# GNU General Public License v3.0 or later (see LICENSE)
"""Read one host's variables, and survey it."""

from __future__ import annotations

import json
import time
from dataclasses import replace
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils._core import formats, ips
from ..module_utils._core.errors import KeelError
from ..module_utils._core.inputs import variables
from ..module_utils._core.model import roles, tokens
from ..module_utils._core.model.survey import InventoryHost, Survey
from ..module_utils._core.rules import dropped_settings
from ..plugin_utils import _artifacts, _variables, operations
from ..plugin_utils._action import Action, Result

OPTIONS = {"operation": {"type": "str", "required": True}, "host": {"type": "str"}}


def _sources(settings: dict[str, Any], raw: dict[str, Any]) -> dict[str, Any]:
    """The options from which a blank host tells what it would install."""
    names = ("kubernetes_version", "etcd_version", "join_url", "mirror", "no_proxy")
    found: dict[str, Any] = {"settings": {name: settings[name] for name in names if name in settings}}
    if "mirror" in settings and raw.get("keel_http_proxy"):
        found["private_settings"] = json.dumps({"http_proxy": raw["keel_http_proxy"]})
    return found


class ActionModule(Action):
    def _surveyed(self, host: InventoryHost, arguments: dict[str, Any], task_vars: dict[str, Any]) -> InventoryHost:
        try:
            result = self.module("node_info", arguments, task_vars)
        except AnsibleConnectionFailure as error:
            self._connection._shell.tmpdir = None
            return replace(host, silence=(str(error).strip().splitlines() or ["no answer"])[-1][-200:])
        if "node" not in result:
            output = " ".join(
                str(result.get(key, "")).strip()[-400:] for key in ("msg", "module_stderr", "module_stdout")
            )
            cause = f"It cannot be surveyed: {output.strip()} The survey needs /usr/bin/python3, and root or sudo"
            return replace(host, silence=cause)
        survey = _artifacts.with_versions(formats.build(Survey, result["node"], "The survey"), host.given)
        return replace(host, survey=survey, clock_offset=survey.time - int(time.time()))

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options = self.validated(OPTIONS)
        operation, excluded = operations.named(options["operation"]), options["host"]
        name = str(excluded or task_vars["inventory_hostname"])
        if excluded and (name not in task_vars["groups"]["all"] or name != self._task.delegate_to):
            raise KeelError(f"The option host must name the inventory host in delegate_to, and {name} is not that.")
        source = task_vars["hostvars"][name] if excluded else task_vars
        raw, unread = _variables.read(self._templar, source, ["ansible_host", *filter(variables.is_read, source)])
        settings, problems = variables.from_host(raw)
        try:
            node_roles = roles.from_groups(source["group_names"], task_vars["groups"], settings)
        except KeelError as error:
            node_roles, problems = roles.ALL, [*problems, str(error)]
        if operation.works_without_groups and not roles.has_groups(task_vars["groups"], settings):
            node_roles = roles.ALL
        if not node_roles:
            return {"host": None}
        aliases = tuple(dict.fromkeys(ips.spelt(str(each).lower()) for each in (name, raw.get("ansible_host", name))))
        host = InventoryHost(name, node_roles, settings, (*unread, *problems), in_run=not excluded, aliases=aliases)
        host = replace(host, mentioned=dropped_settings.mentioned(raw, settings))
        # Another host's variables are evaluated as they are read, so those of a host outside the run are left alone.
        host = host if excluded else replace(host, foreign=variables.foreign_in(source))
        wanted = operation.surveyed_tokens
        secrets = {each: str(raw[f"keel_{each}"]) for each in wanted if raw.get(f"keel_{each}") and not problems}
        if "token" in secrets:
            host = replace(host, token_kind="pinned" if tokens.parse(secrets["token"]).pin else "bare")
        offered = secrets if "token" in secrets and roles.is_server(node_roles) else {}
        asked: dict[str, Any] = {**offered, "checks": operation.checks_nodes and not excluded}
        if operation.read_only:
            asked["wait"] = True
        if operation.inspects_kubeadm:
            asked["kubeadm"] = True
        elif operation.installs and not problems:
            asked.update(_sources(settings, raw))
        host = self._surveyed(host, asked, task_vars)
        host = operation.as_seen(host)
        return {"host": formats.plain(host)}
