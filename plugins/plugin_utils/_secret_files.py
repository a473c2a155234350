"""Kubeconfigs and tokens as files on the controller."""

from __future__ import annotations

import base64
import contextlib
import itertools
from pathlib import Path
from typing import Any

import yaml

from ..module_utils._core.errors import KeelError
from ..module_utils._host import files


def path_of(destination: str) -> Path:
    return Path(destination).expanduser().resolve()


def read(path: Path) -> str:
    try:
        return files.read(path)
    except OSError as error:
        raise KeelError(f"{path} cannot be read on the controller ({error.strerror}). Name another file.") from None


def write(path: Path, text: str, *, keep_old: bool) -> Path | None:
    """Returns where the file's earlier content was kept."""
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    kept = next(name for name in names if not name.exists()) if keep_old and read(path) else None
    try:
        files.directory(path.parent)
        if kept is not None:
            files.write(kept, read(path))
        files.write(path, text)
    except OSError as error:
        raise KeelError(f"{path} cannot be written on the controller ({error.strerror}). Name another file.") from None
    return kept


def sole_user(text: str) -> dict[str, Any]:
    """The user of a kubeconfig that has one user, with a certificate; else nothing."""
    with contextlib.suppress(yaml.YAMLError, TypeError, KeyError, ValueError):
        (user,) = yaml.safe_load(text)["users"]
        certificate = base64.b64decode(user["user"]["client-certificate-data"]).decode()
        return {"name": user["name"], "certificate": certificate, "key": user["user"]["client-key-data"]}
    return {}
