# GNU General Public License v3.0 or later (see LICENSE)
"""Ansible's own reboot, which shows its progress here."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action import reboot

from ..module_utils._core import awaited
from ..plugin_utils._progress import Progress


class ActionModule(reboot.ActionModule):  # type: ignore[misc]
    def validate_reboot(self, *arguments: Any, **named: Any) -> Any:
        with awaited.during("waiting for the host to boot and answer"):
            return super().validate_reboot(*arguments, **named)

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Any:
        # A play may give a slow machine a longer reboot_timeout.
        given: dict[str, Any] = {}
        for defaults in self._task.module_defaults or ():
            given.update(self._templar.template(defaults.get("ansible.builtin.reboot", {})))
        self._task.args = {**given, **self._task.args}
        with Progress(self._task, task_vars or {}).shown():
            return super().run(tmp, task_vars)
