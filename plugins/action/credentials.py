# GNU General Public License v3.0 or later (see LICENSE)
"""Write the secrets that the module returns to their files on the controller."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils._core.errors import KeelError
from ..module_utils._core.model import tokens
from ..modules.credentials import OPTIONS
from ..plugin_utils import _kubeconfig, _secret_files
from ..plugin_utils._action import Action, Result

_SECRETS = ("kubeconfig", "server_token", "pinned_server_token", "join_token")


def _is_answered(arguments: dict[str, Any], access: Any, path: Path) -> bool:
    """Whether the module would have nothing to tell and nothing to note."""
    if not access or any(map(arguments.get, ("user", "server_token", "join_token"))):
        return False
    if access["token_unexported"] and (arguments.get("token_is_known") or arguments.get("token_digest")):
        return False
    return _kubeconfig.is_current(_secret_files.read(path), access, time.time())


class ActionModule(Action):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        if not self._task.no_log:
            raise KeelError("kubekeel.cluster.credentials handles secrets. Set no_log: true on its task.")
        arguments = {name: value for name, value in self.validated(OPTIONS).items() if value is not None}
        destinations = {name: arguments.pop(f"{name}_dest", "") for name in _SECRETS}
        paths = {name: _secret_files.path_of(path) for name, path in destinations.items() if path}
        access, token = arguments.pop("access", None), arguments.pop("token", None)
        if token:
            arguments["token_digest"] = tokens.digest(tokens.parse(str(token)).secret)
        if "kubeconfig" in paths and _is_answered(arguments, access, paths["kubeconfig"]):
            values = {"kubeconfig_dest": str(paths["kubeconfig"]), "token_unexported": access["token_unexported"]}
            return {"changed": False, "changes": [], **values}
        user = _kubeconfig.sole_user(_secret_files.read(paths["kubeconfig"])) if "kubeconfig" in paths else {}
        result = self.module("credentials", {**arguments, "certificate": user.get("certificate", "")}, task_vars)
        if result.get("failed"):
            return result
        written = result.get("server_token") if "server_token" in paths else None
        for name, path in paths.items():
            result[f"{name}_dest"] = str(path)
            secret = result.pop(name, None)
            if secret is None:
                continue
            text = _kubeconfig.text(secret, user) if name == "kubeconfig" else f"{secret}\n"
            if text == _secret_files.read(path):
                continue
            result.update(changed=True, changes=[*result["changes"], f"write {path} on the controller"])
            # An earlier server token still opens earlier snapshots, and another kubeconfig is not ours to lose.
            is_ours = name == "kubeconfig" and user.get("name") == secret["users"][0]["name"]
            if not self._task.check_mode:
                kept = _secret_files.write(path, text, keep_old=not is_ours)
                if kept is not None and name == "kubeconfig":
                    Display().warning(f"{path} held another kubeconfig, which is now {kept}.")
        # Only now is the token safely in its file.
        if result.get("token_unexported") and written:
            noted = self.module("credentials", {"token_digest": tokens.digest(written)}, task_vars)
            if noted.get("failed"):
                return noted
            result.update(token_unexported=noted["token_unexported"], known_token_id=noted["known_token_id"])
        return result
