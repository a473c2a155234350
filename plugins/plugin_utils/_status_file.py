"""Writes keel_status_dest, first to say that the run is unfinished, so that no earlier result passes for its own."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Sequence
from pathlib import Path

from ..module_utils._core.errors import KeelError
from ..module_utils._core.model.remarks import Topic
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import status_document
from ..module_utils._core.rules.status_document import Document
from . import _secret_files
from ._run import Run


def _is_status(path: Path) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return {"format", "healthy", "findings"} <= set(json.loads(_secret_files.read(path)))
    return False


def write(run: Run, hosts: Sequence[InventoryHost], document: Document) -> None:
    """A file that holds anything else is kept beside the new one."""
    named = {host.given["status_dest"] for host in hosts if "status_dest" in host.given}
    for path in () if run.check_mode else map(_secret_files.path_of, named):
        if path.exists() and not path.is_file():
            raise KeelError(f"keel_status_dest {path} is no regular file on the controller. Name a file.")
        _secret_files.write(path, status_document.text(document), keep_old=not _is_status(path))


def unfinished() -> Document:
    return status_document.of_nodes([], [Topic.UNFINISHED.of("This run of status has not finished.")], time.time())


def unobserved(hosts: Sequence[InventoryHost], error: str) -> Document:
    """Says what the hosts that answered have found by themselves."""
    problems = [Topic.NOT_OBSERVED.of(error, error=error)]
    for host in (each for each in hosts if each.silence):
        problems.append(Topic.NO_ANSWER.of(f"{host.name} did not answer", nodes=[host.name], silence=host.silence))
    checked = [host.membership for host in hosts if host.joined and host.in_run and not host.silence]
    return status_document.of_nodes(checked, problems, time.time())
