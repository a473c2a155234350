from __future__ import annotations

import hashlib
from pathlib import Path

from ..module_utils._core.components.needs import Upload
from . import _artifacts, _node_package
from ._action import Action


def ship(action: Action, local: dict[str, Path], *, package: bool) -> dict[str, Upload]:
    """Returns the uploads by their final path on the host."""
    is_real, uploads = not action._task.check_mode, {}
    for index, (path, source) in enumerate(local.items()):
        digest = _artifacts.checksum(source)
        copy = action._transfer_file(str(source), f"{action.temporary_directory()}/upload-{index}") if is_real else ""
        uploads[path] = Upload(copy, digest)
    if package:
        digest = hashlib.sha256(_node_package.content()).hexdigest()
        uploads[_node_package.path()] = Upload(action.upload_package(), digest)
    return uploads
