from __future__ import annotations

import base64
import io
import json
import tarfile
import time
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ...module_utils._core.errors import KeelError
from ...module_utils._core.model.survey import InventoryHost
from ...module_utils._core.rules.planning import Draft, Plan
from ...module_utils._host.linux import files
from ...module_utils._host.linux.disk import Disk
from .. import _secret_files
from .._call import Options, call
from .._operation import Operation
from .._run import Run


@dataclass(frozen=True)
class Gathered:
    packed: str = ""
    msg: str = "It did not answer"


@dataclass(frozen=True)
class Archived:
    dest: str = ""


@call(Gathered)
def diagnose(_run: Run) -> Options:
    return {}


def destination(plan: Plan) -> Path:
    path = _secret_files.path_of(plan.given.get("diagnose_dest", "."))
    return path / time.strftime("kubekeel-diagnose-%Y%m%dT%H%M%SZ.tar.gz", time.gmtime()) if path.is_dir() else path


def _files_of(run: Run, host: InventoryHost) -> dict[str, str]:
    result = run.result(Gathered, host.name)
    if not result.packed:
        return {"unreachable.txt": f"{host.silence or result.msg}\n"}
    found: dict[str, str] = json.loads(zlib.decompress(base64.b64decode(result.packed)))
    # The names come from the host, and must not lead out of its directory.
    return {name: text for name, text in found.items() if ".." not in PurePosixPath(name).parts}


def write_archive(run: Run, path: Path) -> None:
    """A file that is there already is kept beside it."""
    try:
        with files.replacing(Disk(), path, 0o600) as written:
            Disk().create(written, "")
            with tarfile.open(written, "w:gz") as archive:
                for host in run.all:
                    for name, text in _files_of(run, host).items():
                        data, entry = text.encode(errors="replace"), tarfile.TarInfo(f"{host.name}/{name}")
                        entry.size, entry.mtime = len(data), int(time.time())
                        archive.addfile(entry, io.BytesIO(data))
            if path.exists():
                path.rename(_secret_files.backup_path(path))
    except OSError as error:
        raise KeelError(
            f"{path} cannot be written on the controller ({error.strerror}). Name another in keel_diagnose_dest."
        ) from None


class Diagnose(Operation):
    takes_damaged_hosts = True
    has_cluster = False
    results = (Archived,)

    def plan(self, draft: Draft) -> Plan:
        """Neither a bad setting nor a missing cluster keeps anyone from looking."""
        draft.require_reachable_host()
        return draft.plan

    def summary(self, run: Run) -> list[str]:
        missing = [host.name for host in run.all if not run.result(Gathered, host.name).packed]
        return [
            f"The archive is {run.result(Archived).dest}. It holds no key or token, but names and addresses.",
            *([f"It has nothing from {', '.join(missing)}."] if missing else []),
        ]

    def facts(self, run: Run) -> dict[str, Any]:
        return {"archive": run.result(Archived).dest}


OPERATION = Diagnose()
