"""Bring a host the snapshot and the tokens that lie on the controller."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._core.errors import KeelError
from ..module_utils._core.inputs import parsers
from ..module_utils._core.rules import restoring
from . import _secret_files, _token_files
from ._action import Action


class SnapshotAction(Action):
    def local_file(self, options: Mapping[str, Any]) -> Path | None:
        """Returns None for what the host must look for by itself."""
        snapshot = parsers.snapshot(options["snapshot"] or restoring.LATEST)
        if not restoring.is_file(snapshot):
            return None
        if (path := _secret_files.path_of(snapshot)).is_file():
            return path
        if not restoring.may_be_on_server(snapshot):
            raise KeelError.unchanged(
                f"{path} is no file on the controller.", "Set keel_snapshot to a file, an s3:// URL or latest."
            )
        return None

    def with_tokens(self, arguments: dict[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
        found = _token_files.held(options["token_file"]) if options["token_file"] else []
        return {**arguments, "other_tokens": "\n".join(found)} if found else arguments

    def with_upload(self, arguments: dict[str, Any], path: Path | None) -> dict[str, Any]:
        if path is None:
            return arguments
        upload = f"{self.temporary_directory()}/snapshot.db"
        self._transfer_file(str(path), upload)
        return {**arguments, "upload": upload, "modified": int(path.stat().st_mtime)}

    def launch(
        self, name: str, declared: Mapping[str, Any], arguments: dict[str, Any], task_vars: dict[str, Any]
    ) -> dict[str, Any]:
        options = self.validated(declared)
        return self.module(
            name, self.with_upload(self.with_tokens(arguments, options), self.local_file(options)), task_vars
        )
