"""An action plugin that puts a made-up survey into the run's state, in place of the module `survey`."""

import importlib
from typing import Any

from ansible.plugins.action import ActionBase

_PLUGINS = "ansible_collections.kubekeel.cluster.plugins"


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        formats = importlib.import_module(f"{_PLUGINS}.module_utils._core.formats")
        state = importlib.import_module(f"{_PLUGINS}.plugin_utils._run_state")
        for each in self._task.args["hosts"]:
            state.RunState().put(state.Surveyed(formats.build(state.InventoryHost, each, "A survey")), each["name"])
        return {}
