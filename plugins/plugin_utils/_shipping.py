"""Copy the node package and artifacts to a host, for the module `prepare` to install."""

from __future__ import annotations

import hashlib
from pathlib import Path

from ..module_utils._core.components.needs import Upload
from . import _artifacts, _node_package
from ._action import Action


def ship(action: Action, local: dict[str, Path], *, package: bool) -> dict[str, Upload]:
    """By the path that each is to have on the host."""
    digests = {path: _artifacts.checksum(source) for path, source in local.items()}
    if package:
        digests[_node_package.path()] = hashlib.sha256(_node_package.content()).hexdigest()
    if action._task.check_mode or not digests:
        return {path: Upload("", digest) for path, digest in digests.items()}
    folder = action.temporary_directory()
    uploads = {path: Upload(f"{folder}/upload-{index}", digests[path]) for index, path in enumerate(digests)}
    for path, upload in uploads.items():
        if path in local:
            action._transfer_file(str(local[path]), upload.source)
        else:
            action._transfer_data(upload.source, _node_package.content())
    return uploads
