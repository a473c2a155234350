# GNU General Public License v3.0 or later (see LICENSE)
"""Lend a host the binaries that it lacks for one task, also in check mode."""

from __future__ import annotations

from typing import Any

from ..module_utils._core import formats
from ..module_utils._core.components import needs
from ..module_utils._core.components.needs import Binary, Upload
from ..modules.upgrade_check import OPTIONS
from ..plugin_utils import _artifacts
from ..plugin_utils._action import Action, Result


class ActionModule(Action):
    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        options = self.validated(OPTIONS)
        if options["state"] == "looked":
            return self.module("upgrade_check", arguments, task_vars)
        folder, uploads = self.temporary_directory(), {}
        if directory := options["settings"].get("artifacts_dir"):
            lacking = [formats.build(Binary, each, "A binary") for each in options["lacking"]]
            local = _artifacts.binaries(
                _artifacts.root(directory), lacking, needs.ARCHITECTURES[options["architecture"]]
            )
            for path, source in local.items():
                digest = _artifacts.checksum(source)
                uploads[path] = Upload(self._transfer_file(str(source), f"{folder}/{source.name}"), digest)
        return self.module(
            "upgrade_check", {**arguments, "folder": folder, "uploads": formats.plain(uploads)}, task_vars
        )
