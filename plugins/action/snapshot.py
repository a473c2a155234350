# GNU General Public License v3.0 or later (see LICENSE)
"""Fetch a new snapshot to the controller."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from ..module_utils._core import awaited
from ..module_utils._core.errors import KeelError
from ..module_utils._host.linux import files
from ..module_utils._host.linux.disk import Disk
from ..module_utils._host.store import snapshots
from ..modules.snapshot import OPTIONS
from ..plugin_utils import _secret_files
from ..plugin_utils._action import Action, Result


class ActionModule(Action):
    def _fetch(self, result: Result, target: Path) -> None:
        """Only a whole snapshot replaces the target. A target that is no snapshot is kept beside it."""
        with files.replacing(Disk(), target, 0o600) as written:
            Disk().create(written, "")
            with awaited.during("fetching the snapshot"):
                self._connection.fetch_file(result.pop("handover"), str(written))
            # The disk writes the file while it is checked.
            with ThreadPoolExecutor(1) as pool:
                digest = pool.submit(files.sha256, Disk(), written)
                Disk().sync(written)
            if digest.result() != result.pop("handover_sha256"):
                raise KeelError(f"The snapshot arrived damaged, and {target} is unchanged. Run again.")
            is_other = target.exists() and target.stat().st_size and not snapshots.is_database(Disk(), target)
            if is_other and not snapshots.is_sealed(Disk(), target):
                kept = target.rename(_secret_files.backup_path(target))
                Display().warning(f"{target} held something other than a snapshot, which is now {kept}.")

    def act(self, arguments: dict[str, Any], task_vars: dict[str, Any]) -> Result:
        destination = self.validated(OPTIONS)["dest"]
        arguments.pop("dest", None)
        if destination:
            arguments["handover"] = self.temporary_directory()
        result = self.module("snapshot", arguments, task_vars)
        if "handover" in result:
            target = _secret_files.path_of(destination)
            target = target / Path(result["handover"]).name if target.is_dir() else target
            try:
                self._fetch(result, target)
            except OSError as error:
                raise KeelError(
                    f"{target} cannot be written on the controller ({error.strerror}). Name another."
                ) from None
            result["dest"] = str(target)
        return result
