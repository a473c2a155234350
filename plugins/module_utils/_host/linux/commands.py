from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping

from ..._core import awaited
from ..._core.errors import KeelError

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
TIMED_OUT = 124


def attempt(
    *argv: str, stdin: str = "", timeout: float = 60, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Uses no shell. A program that is missing or too slow counts as one that failed."""
    environment = {**os.environ, "PATH": _PATH, "LC_ALL": "C.UTF-8", **(env or {})}
    try:
        # An argument may be a secret.
        with awaited.during(f"running {argv[0].rpartition('/')[2]}"):
            return subprocess.run(
                argv,
                input=stdin,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=timeout,
                env=environment,
                check=False,
            )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(argv, TIMED_OUT, "", f"it did not finish within {timeout:.0f} s")
    except OSError as error:
        return subprocess.CompletedProcess(argv, 127, "", str(error))


def run(*argv: str, stdin: str = "", timeout: float = 60, env: Mapping[str, str] | None = None) -> str:
    done = attempt(*argv, stdin=stdin, timeout=timeout, env=env)
    if done.returncode:
        raise KeelError(f"`{' '.join(argv)}` failed: {last_lines(done.stderr or done.stdout)}")
    return done.stdout


def last_lines(text: str, count: int = 12) -> str:
    return "\n".join(line[:400] for line in text.strip().splitlines()[-count:])
