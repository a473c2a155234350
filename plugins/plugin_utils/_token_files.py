"""The server token's file on the controller, without which no snapshot opens."""

from __future__ import annotations

import contextlib
import glob
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..module_utils._core.errors import KeelError
from ..module_utils._core.model import tokens
from . import _secret_files

ANY_CLUSTER = "*"
# Each try takes a tenth of a second.
_MOST_TRIED = 50
# AWX sets the first, and the wrappers in awx/ the last.
_JOB_VARIABLES = ("awx_job_id", "tower_job_id", "_cluster_export_is_temporary")


def is_in_job(variables: Mapping[str, Any]) -> bool:
    """Tells whether the run is a job of AWX, or in an execution environment, whose files end with it."""
    is_isolated = os.environ.get("AWX_ISOLATED_DATA_DIR", "").startswith("/runner/")
    return is_isolated or "AWX_PRIVATE_DATA_DIR" in os.environ or any(name in variables for name in _JOB_VARIABLES)


def is_kept(variables: Mapping[str, Any], given: Mapping[str, Any]) -> bool:
    """A CI job may pass on a file that its author has named. The services mark their throw-away machines."""
    is_in_ci = "CI_DISPOSABLE_ENVIRONMENT" in os.environ or os.environ.get("RUNNER_ENVIRONMENT") == "github-hosted"
    return not is_in_job(variables) and ("token_dest" in given or not is_in_ci)


def default(given: Mapping[str, Any], cluster_name: str) -> str:
    folder = Path(given["kubeconfig"]).parent if "kubeconfig" in given else Path("~/.kube")
    return str(folder / f"{cluster_name}.token")


def held(destination: str) -> list[str]:
    """Returns the token in that file and the earlier ones beside it, from the newest."""
    path, found = _secret_files.path_of(destination), []
    # Blank hosts may not know their cluster's name.
    name = path.name if path.name == f"{ANY_CLUSTER}.token" else glob.escape(path.name)
    earlier = sorted(path.parent.glob(f"{name}.*.bak"), key=lambda each: -each.lstat().st_mtime)
    for each in (*sorted(path.parent.glob(name)), *earlier):
        # An earlier file may have held anything.
        with contextlib.suppress(KeelError):
            found.append(tokens.server_secret(_secret_files.read(each)))
    return list(dict.fromkeys(found))[:_MOST_TRIED]
