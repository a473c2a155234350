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
from ..plugin_utils import _kubeconfig, _secret_files, _token_files
from ..plugin_utils._action import Action, Result

_SECRETS = ("kubeconfig", "server_token", "pinned_server_token", "join_token")


def _answered(arguments: dict[str, Any], access: Any, path: Path) -> _kubeconfig.Update | None:
    """Returns the unchanged file if the module would have nothing to tell or note."""
    if not access or any(map(arguments.get, ("user", "server_token", "join_token"))):
        return None
    if access["token_unexported"] and (arguments.get("token_is_known") or arguments.get("token_digest")):
        return None
    return _kubeconfig.if_current(path, access, time.time())


def _has_token(path: Path, access: Any) -> bool:
    mark = tokens.mark(_secret_files.read(path).removesuffix("\n"))
    return bool(access) and not access["token_unexported"] and access.get("token_mark") == mark


class ActionModule(Action):
    def _write(self, result: Result, path: Path, text: str, *, keep_old: bool) -> Path | None:
        result.update(changed=True, changes=[*result["changes"], f"write {path} on the controller"])
        return None if self._task.check_mode else _secret_files.write(path, text, keep_old=keep_old)

    def _save_kubeconfig(self, result: Result, update: _kubeconfig.Update) -> Result:
        result.update(kubeconfig_dest=str(update.path), kubeconfig_context=update.context)
        for warning in update.warnings:
            Display().warning(warning)
        if update.text is not None and (
            kept := self._write(result, update.path, update.text, keep_old=update.keep_old)
        ):
            Display().warning(f"{update.path} held something that this run has replaced. It is kept as {kept}.")
        return result

    def _save(self, result: Result, paths: dict[str, Path], person: str) -> None:
        for name, path in paths.items():
            result[f"{name}_dest"] = str(path)
            secret = result.pop(name, None)
            if secret is not None and name == "kubeconfig":
                self._save_kubeconfig(result, _kubeconfig.update(path, secret, person))
            elif secret is not None and f"{secret}\n" != _secret_files.read(path):
                # An earlier server token still opens earlier snapshots.
                self._write(result, path, f"{secret}\n", keep_old=True)

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        if not self._task.no_log:
            raise KeelError("kubekeel.cluster.credentials handles secrets. Set no_log: true on its task.")
        arguments = {name: value for name, value in self.validated(OPTIONS).items() if value is not None}
        destinations = {name: arguments.pop(f"{name}_dest", "") for name in _SECRETS}
        paths = {name: _secret_files.path_of(path) for name, path in destinations.items() if path}
        access, token = arguments.pop("access", None), arguments.pop("token", None)
        default = arguments.pop("default_token_dest", "")
        fallback = _secret_files.path_of(default) if default and not arguments["server_token"] else None
        if token:
            arguments["token_digest"] = tokens.digest(tokens.parse(str(token)).secret)
        is_settled = fallback is None or token or _has_token(fallback, access)
        if "kubeconfig" in paths and is_settled and (update := _answered(arguments, access, paths["kubeconfig"])):
            unchanged = {"changed": False, "changes": [], "token_unexported": access["token_unexported"]}
            unchanged.update({"server_token_dest": str(fallback)} if fallback and not token else {})
            return self._save_kubeconfig(unchanged, update)
        person = arguments["user"].strip()
        held = _kubeconfig.administrators(paths["kubeconfig"]) if "kubeconfig" in paths and not person else {}
        asked = {**arguments, "certificate": "".join(held), **({"server_token": True} if fallback else {})}
        result = self.module("credentials", asked, task_vars)
        if result.get("failed"):
            return result
        if fallback and (not token or result.get("token_unexported")):
            paths = {"server_token": fallback, **paths}
        written = result.get("server_token") if "server_token" in paths else None
        self._save(result, paths, person)
        for name in ("server_token", "pinned_server_token") if fallback else ():
            result.pop(name, None)
        # Only now is the token safely in its file.
        if result.get("token_unexported") and written and not _token_files.is_in_job(task_vars):
            noted = self.module("credentials", {"token_digest": tokens.digest(written)}, task_vars)
            if noted.get("failed"):
                return noted
            result.update(token_unexported=noted["token_unexported"], known_token_id=noted["known_token_id"])
        return result
