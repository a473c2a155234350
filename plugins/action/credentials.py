# GNU General Public License v3.0 or later (see LICENSE)
"""Write the secrets that the module returns to their files on the controller."""

from __future__ import annotations

import json
from typing import Any

import yaml
from ansible.utils.display import Display

from ..module_utils._core.errors import KeelError
from ..plugin_utils import _secret_files
from ..plugin_utils._action import Action, Result

_SECRETS = ("kubeconfig", "server_token", "pinned_server_token", "join_token")


def _kubeconfig_text(returned: Any, held: dict[str, Any]) -> str:
    document = json.loads(json.dumps(returned))
    user = document["users"][0]["user"]
    user["client-key-data"] = user["client-key-data"] or held["key"]
    return yaml.safe_dump(document)


class ActionModule(Action):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        if not self._task.no_log:
            raise KeelError("kubekeel.cluster.credentials handles secrets. Set no_log: true on its task.")
        paths = {
            name: _secret_files.path_of(arguments.pop(f"{name}_dest"))
            for name in _SECRETS
            if arguments.get(f"{name}_dest")
        }
        held = _secret_files.sole_user(_secret_files.read(paths["kubeconfig"])) if "kubeconfig" in paths else {}
        result = self.module("credentials", {**arguments, "certificate": held.get("certificate", "")}, task_vars)
        if result.get("failed"):
            return result
        for name, path in paths.items():
            result[f"{name}_dest"] = str(path)
            secret = result.pop(name, None)
            if secret is None:
                continue
            text = _kubeconfig_text(secret, held) if name == "kubeconfig" else f"{secret}\n"
            if text == _secret_files.read(path):
                continue
            result.update(changed=True, changes=[*result["changes"], f"write {path} on the controller"])
            # An earlier server token still opens earlier snapshots, and another kubeconfig is not ours to lose.
            is_ours = name == "kubeconfig" and held.get("name") == secret["users"][0]["name"]
            if not self._task.check_mode:
                kept = _secret_files.write(path, text, keep_old=not is_ours)
                if kept is not None and name == "kubeconfig":
                    Display().warning(f"{path} held another kubeconfig, which is now {kept}.")
        # Only now is the token safely in its file.
        if result.get("token_unexported") and "server_token" in paths:
            noted = self.module("credentials", {"token_is_known": True}, task_vars)
            return noted if noted.get("failed") else {**result, "token_unexported": False}
        return result
