"""Starts the node package for one task. A module's payload holds this file, and the roles' tasks send it alone."""

from __future__ import annotations

import contextlib
import gc
import hashlib
import importlib
import json
import os
import socket
import sys
import syslog
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_MISSING = {"msg": "The host lacks the node package, which the action plugin brings.", "package_missing": True}
_CUT_SHORT = {"msg": "The node package arrived cut short. Check the free disk space, and run again."}
_GREETING_SECONDS, _ANSWER_SECONDS = 1, 8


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
    # What the imports create stays for good, and the collector would go through it again and again.
    gc.set_threshold(20_000)
    # It runs from memory, because a step may move or delete the file.
    with open(os.memfd_create("kubekeel"), "wb") as copy:
        copy.write(content)
        copy.flush()
        sys.path.insert(0, f"/proc/self/fd/{copy.fileno()}")
        requests = importlib.import_module("kubekeel._node.requests")
        with requests.told(params, secrets, no_log=modes["no_log"]):
            answer = requests.answer(name, params, secrets, check_mode=modes["check_mode"], diff=modes["diff"])
    return dict(answer.for_ansible())


def _from_service(task: Mapping[str, Any]) -> dict[str, Any] | None:
    """If the sync service is down, hangs or declines the task, this process does the work."""
    with contextlib.suppress(OSError, ValueError), socket.socket(socket.AF_UNIX) as service:
        service.settimeout(_GREETING_SECONDS)
        service.connect(task["service"])
        if service.recv(1):
            service.settimeout(_ANSWER_SECONDS)
            service.sendall(f"{json.dumps(task)}\n".encode())
            return dict(json.loads(service.makefile("rb").readline()))
    return None


def _main() -> None:
    """After this file, the standard input holds one line of JSON, and then perhaps the package."""
    task, sent = json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer.read()
    name, params = task["name"], task["params"]
    if task["logged"]:
        syslog.openlog(f"ansible-kubekeel.cluster.{name}", 0, getattr(syslog, task["facility"], syslog.LOG_USER))
        syslog.syslog(f"Invoked with {task['logged']}")
    found = _from_service(task) if task["service"] else None
    print(f"\n{json.dumps(found or result(name, params, task['secrets'], task['modes'], sent))}", flush=True)
    # Taking the imported libraries apart again would be a tenth of a short task.
    os._exit(0)


if __name__ == "__main__":
    _main()
