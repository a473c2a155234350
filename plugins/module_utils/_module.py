"""A module checks its options, and hands them to the launcher."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from . import _launcher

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


def secrets(options: Mapping[str, Any], params: Mapping[str, Any]) -> list[str]:
    return [str(params[name]) for name, option in options.items() if option.get("no_log") and params[name]]


def run(name: str, options: Mapping[str, Any], **rules: Any) -> None:
    """`rules` are Ansible's rules between options, such as `required_by`."""
    module = AnsibleModule(argument_spec={**options, **LAUNCHER_OPTIONS}, supports_check_mode=True, **rules)
    modes = {"check_mode": module.check_mode, "diff": module._diff, "no_log": module.no_log}
    result = _launcher.result(name, module.params, secrets(options, module.params), modes)
    for warning in result.pop("warnings", ()):
        module.warn(warning)
    (module.fail_json if result.get("failed") else module.exit_json)(**result)
