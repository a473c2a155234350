"""Starts the node package for one task. A module's payload holds this file, and the roles' tasks send it alone."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import json
import os
import sys
import syslog
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_MISSING = {"msg": "The host lacks the node package, which the action plugin brings.", "package_missing": True}
_CUT_SHORT = {"msg": "The node package arrived cut short. Check the free disk space, and run again."}


def _installed(package: Path) -> bytes:
    """Returns nothing unless the file is still what `prepare` noted, which is the package with its bytecode."""
    with contextlib.suppress(OSError, ValueError, LookupError):
        content, noted = package.read_bytes(), json.loads((package.parents[1] / "installed.json").read_bytes())
        if hashlib.sha256(content).hexdigest() == noted[str(package)][1]:
            return content
    return b""


def result(
    name: str, params: Mapping[str, Any], secrets: Sequence[str], modes: Mapping[str, bool], sent: bytes = b""
) -> dict[str, Any]:
    """`modes` are Ansible's check_mode, diff and no_log. `sent` is a copy of the package that came with the task."""
    package, upload = Path(params["package"]), params["package_upload"]
    if not (content := _installed(package)):
        if not (sent or upload):
            return {"failed": True, **_MISSING}
        content = sent or Path(upload).read_bytes()
        if not hashlib.sha256(content).hexdigest().startswith(package.stem):
            return {"failed": True, **_CUT_SHORT}
    # It runs from memory, because a step may move or delete the file.
    with open(os.memfd_create("kubekeel"), "wb") as copy:
        copy.write(content)
        copy.flush()
        sys.path.insert(0, f"/proc/self/fd/{copy.fileno()}")
        requests = importlib.import_module("kubekeel._node.requests")
        with requests.told(params, secrets, no_log=modes["no_log"]):
            answer = requests.answer(name, params, secrets, check_mode=modes["check_mode"], diff=modes["diff"])
    return {**answer.result, **({"warnings": list(answer.warnings)} if answer.warnings else {})}


if __name__ == "__main__":
    # After this file, the standard input holds one line of JSON, and then perhaps the package.
    task = json.loads(sys.stdin.buffer.readline())
    if task["logged"]:
        syslog.openlog(
            f"ansible-kubekeel.cluster.{task['name']}", 0, getattr(syslog, task["facility"], syslog.LOG_USER)
        )
        syslog.syslog(f"Invoked with {task['logged']}")
    print(
        f"\n{json.dumps(result(task['name'], task['params'], task['secrets'], task['modes'], sys.stdin.buffer.read()))}"
    )
    sys.stdout.flush()
    # Taking the imported libraries apart again would be a tenth of a short task.
    os._exit(0)
