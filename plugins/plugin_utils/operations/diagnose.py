"""Fetch every host's logs and state, for a bug report."""

from __future__ import annotations

import base64
import io
import json
import tarfile
import time
import zlib
from pathlib import Path, PurePosixPath
from typing import Any

from ...module_utils._core.errors import KeelError
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._host.linux import files
from ...module_utils._host.linux.disk import Disk
from .. import _secret_files
from .._operation import ANY_PHASE, Operation
from .._registered import Registered

_GATHERED, _ARCHIVE = "_cluster_diagnosis", "_cluster_archive"


def destination(plan: Plan) -> Path:
    path = _secret_files.path_of(plan.given.get("diagnose_dest", "."))
    return path / time.strftime("kubekeel-diagnose-%Y%m%dT%H%M%SZ.tar.gz", time.gmtime()) if path.is_dir() else path


def _files_of(run: Registered, host: InventoryHost) -> dict[str, str]:
    result = run.of(host.name, _GATHERED)
    if "packed" not in result:
        return {"unreachable.txt": f"{host.silence or result.get('msg', 'It did not answer')}\n"}
    found: dict[str, str] = json.loads(zlib.decompress(base64.b64decode(result["packed"])))
    # The names come from the host, and must not lead out of its directory.
    return {name: text for name, text in found.items() if ".." not in PurePosixPath(name).parts}


def write_archive(run: Registered, path: Path) -> None:
    """A file that is there already is kept beside it."""
    try:
        written = files.beside(Disk(), path)
        Disk().create(written, "")
        with tarfile.open(written, "w:gz") as archive:
            for host in run.all:
                for name, text in _files_of(run, host).items():
                    data, entry = text.encode(errors="replace"), tarfile.TarInfo(f"{host.name}/{name}")
                    entry.size, entry.mtime = len(data), int(time.time())
                    archive.addfile(entry, io.BytesIO(data))
        if path.exists():
            path.rename(_secret_files.backup_path(path))
        files.commit(Disk(), written, path, 0o600)
    except OSError as error:
        raise KeelError(
            f"{path} cannot be written on the controller ({error.strerror}). Name another in keel_diagnose_dest."
        ) from None


class Diagnose(Operation):
    beside_adoption = ANY_PHASE
    takes_damaged_hosts = True
    has_cluster = False
    results = (_ARCHIVE,)

    def plan(self, draft: Draft) -> Plan:
        """Neither a bad setting nor a missing cluster keeps anyone from looking."""
        draft.require_reachable_host()
        return draft.plan

    def summary(self, run: Registered) -> list[str]:
        missing = [host.name for host in run.all if "packed" not in run.of(host.name, _GATHERED)]
        return [
            f"The archive is {run.result(_ARCHIVE)['dest']}. It holds no key or token, but names and addresses.",
            *([f"It has nothing from {', '.join(missing)}."] if missing else []),
        ]

    def facts(self, run: Registered) -> dict[str, Any]:
        return {"archive": run.result(_ARCHIVE)["dest"]}


OPERATION = Diagnose()
