"""This file is copied to the CNI plugins' directory, and runs there on its own.

It wraps the plugin `bridge`. A new pod gets its address from the sync service, and starts once its rules are there.
"""

from __future__ import annotations

import os
import sys

_BRIDGE = os.path.join(os.path.dirname(sys.argv[0]), "bridge")
# Only a new pod needs more than `bridge`, and the imports below are most of a call.
if __name__ == "__main__" and os.environ.get("CNI_COMMAND") != "ADD":
    os.execv(_BRIDGE, [_BRIDGE])

# ruff: noqa: E402
import json
import socket
import subprocess
import time
from typing import Any

SOCKET = "/run/kubekeel-pods.sock"
# The sync service gets this long to come back from a restart, and then to answer.
_START_SECONDS, _ANSWER_SECONDS = 20, 100
_TRY_AGAIN_LATER = 11


class NoRulesError(Exception):
    """The pod cannot start yet."""


def ask(request: dict[str, Any], start_seconds: float = _START_SECONDS) -> dict[str, Any]:
    deadline = time.monotonic() + start_seconds
    while True:
        try:
            with socket.socket(socket.AF_UNIX) as service:
                service.settimeout(_ANSWER_SECONDS)
                service.connect(SOCKET)
                service.sendall(f"{json.dumps(request)}\n".encode())
                answer: dict[str, Any] = json.loads(service.makefile("rb").readline())
        except (OSError, ValueError) as error:
            if time.monotonic() >= deadline:
                raise NoRulesError(f"the service kubekeel-sync does not answer ({error})") from None
            time.sleep(0.2)
            continue
        if "error" in answer:
            raise NoRulesError(answer["error"])
        return answer


def _add(config: dict[str, Any]) -> subprocess.CompletedProcess[bytes]:
    pairs = (each.partition("=") for each in os.environ.get("CNI_ARGS", "").split(";"))
    pod = {"sandbox": os.environ["CNI_CONTAINERID"], "arguments": {name: value for name, _, value in pairs}}
    addresses = ask({"ask": "addresses", **pod})["addresses"]
    given = json.dumps({**config, "args": {"cni": {"ips": addresses}}}).encode()
    done = subprocess.run([_BRIDGE], input=given, stdout=subprocess.PIPE, check=False)
    if not done.returncode:
        ask({"ask": "rules", **pod, "result": json.loads(done.stdout)})
    return done


def main() -> None:
    config = {**json.loads(sys.stdin.read() or "{}"), "type": "bridge"}
    try:
        done = _add(config)
    except (NoRulesError, OSError) as error:
        message = f"the pod has no network rules yet: {error}" if isinstance(error, NoRulesError) else str(error)
        print(json.dumps({"cniVersion": config.get("cniVersion"), "code": _TRY_AGAIN_LATER, "msg": message}))
        sys.exit(1)
    sys.stdout.buffer.write(done.stdout)
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
