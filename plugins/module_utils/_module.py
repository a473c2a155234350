"""All of our code that a module's payload holds. It checks the options, and hands them to the node package."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

SECRET = {"type": "str", "no_log": True}
AUTHORITY_OPTIONS = dict.fromkeys(("server_ca", "client_ca", "front_proxy_ca", "etcd_ca", "ca_passphrase"), SECRET)
ROLES = {"type": "list", "elements": "str", "choices": ["server", "agent", "etcd", "control_plane", "worker"]}
NODE_OPTIONS = {
    "settings": {"type": "dict"},
    "roles": ROLES,
    **dict.fromkeys(("private_settings", "token", "s3_access_key", "s3_secret_key"), SECRET),
}
SNAPSHOT_OPTIONS = {
    **NODE_OPTIONS,
    "snapshot": {"type": "str", "default": "latest"},
    **dict.fromkeys(("new_token", "other_tokens"), SECRET),
    "token_file": {"type": "path", "no_log": False},
    **{name: {"type": "str", "default": ""} for name in ("cluster_id", "upload")},
    **{name: {"type": "int", "default": 0} for name in ("line", "modified")},
    "tell_needs": {"type": "bool", "default": False},
}
HEALTH_TIMEOUT = {"type": "str", "default": "2m"}
NODE_RULES = {"required_by": {"private_settings": "settings"}}
LAUNCHER_OPTIONS = {
    name: {"type": "str", "default": ""} for name in ("package", "package_upload", "progress_to", "from_run")
}


def _installed(package: Path) -> bytes:
    """Returns nothing unless the file is still what `prepare` noted, which is the package with its bytecode."""
    with contextlib.suppress(OSError, ValueError, LookupError):
        content, noted = package.read_bytes(), json.loads((package.parents[1] / "installed.json").read_bytes())
        if hashlib.sha256(content).hexdigest() == noted[str(package)][1]:
            return content
    return b""


def _uploaded(module: AnsibleModule, package: Path) -> bytes:
    if not module.params["package_upload"]:
        module.fail_json(msg="The host lacks the node package, which the action plugin brings.", package_missing=True)
    content = Path(module.params["package_upload"]).read_bytes()
    if not hashlib.sha256(content).hexdigest().startswith(package.stem):
        module.fail_json(msg="The node package arrived cut short. Check the free disk space, and run again.")
    return content


def run(name: str, options: Mapping[str, Any], **rules: Any) -> None:
    """`rules` are Ansible's rules between options, such as `required_by`."""
    module = AnsibleModule(argument_spec={**options, **LAUNCHER_OPTIONS}, supports_check_mode=True, **rules)
    package = Path(module.params["package"])
    # It runs from memory, because a step may move or delete the file.
    with open(os.memfd_create("kubekeel"), "wb") as copy:
        copy.write(_installed(package) or _uploaded(module, package))
        copy.flush()
        sys.path.insert(0, f"/proc/self/fd/{copy.fileno()}")
        requests = importlib.import_module("kubekeel._node.requests")
        secrets = [str(module.params[key] or "") for key, option in options.items() if option.get("no_log")]
        with requests.told(module.params, secrets, no_log=module.no_log):
            answer = requests.answer(name, module.params, check_mode=module.check_mode, diff=module._diff)
    for warning in answer.warnings:
        module.warn(warning)
    (module.fail_json if answer.result.get("failed") else module.exit_json)(**answer.result)
