"""Commands, locks, and background processes that are known by more than their id."""

import contextlib
import fcntl
import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from .layout import HOME


class LabError(Exception):
    """A failure that is shown as a message."""


def say(message: str) -> None:
    sys.stderr.write(f"lab: {message}\n")  # one write, since builds run side by side


def call(*command: str | Path, stdin: str = "") -> str:
    """Run a command and return its output."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"`{shlex.join(map(str, command))}` failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def wait_until(condition: Callable[[], bool], seconds: float, *, interval: float = 0.05) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(interval)
    return True


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Replace a file atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(text)
    draft.chmod(mode)
    draft.replace(path)


def claim_home() -> None:
    """Root runs what is in the lab's directory, so nobody else may have made it."""
    HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    if HOME.stat().st_uid != os.geteuid():
        raise LabError(f"{HOME} belongs to another user. Set KUBEKEEL_LAB_HOME to a directory of your own.")


@contextlib.contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Yields whether it has the lock, which it always has if it may wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
        else:
            yield True


def _identity(pid: int) -> str | None:
    """Tell a process from any later one with the same id. None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, start_time = fields[0], fields[19]
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if state in "ZX" else f"{pid} {start_time} {boot}"


class Daemon:
    """A background process, with its pid file and log beside each other."""

    def __init__(self, stem: Path) -> None:
        self._pid_file = stem.with_suffix(".pid")
        self._log = stem.with_suffix(".log")

    def start(self, command: Sequence[str | Path]) -> None:
        with self._log.open("a") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/", start_new_session=True
            )
        write(self._pid_file, _identity(process.pid) or "")

    def pid(self) -> int | None:
        try:
            recorded = self._pid_file.read_text()
            pid = int(recorded.partition(" ")[0])
        except (FileNotFoundError, ValueError):
            return None
        return pid if _identity(pid) == recorded else None

    def kill(self) -> None:
        if (pid := self.pid()) is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            if not wait_until(lambda: self.pid() is None, 30):
                raise LabError(f"process {pid} is still there 30 s after SIGKILL.")

    def last_words(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-20:])
