"""Time a command, and keep its output with the moment of each line."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import lab

_LONGEST_SECONDS = 1800
_SAMPLE_SECONDS = 0.25
_MARK = "the clock starts"
# Put before the command that counts, this leaves out whatever launches it.
START_CLOCK = ("sh", "-c", f'echo {_MARK}; exec "$@"', "sh")


@dataclass(frozen=True)
class Timed:
    seconds: float
    # The time of day at which it began.
    began: float
    lines: tuple[tuple[float, str], ...]
    mebibytes: float = 0

    @property
    def output(self) -> str:
        return "".join(text for _, text in self.lines)

    def moment(self, start: str) -> float:
        """When the first line that starts so was printed."""
        found = [at for at, text in self.lines if text.startswith(start)]
        assert found, f"No line starts with {start!r}:\n{self.output}"
        return found[0]

    def seconds_in(self, *words: str) -> float:
        """In the tasks whose names hold any of them."""
        spans = [seconds for seconds, name in self.tasks() if any(word in name for word in words)]
        assert spans, f"No task is named {words}:\n{self.output}"
        return sum(spans)

    def tasks(self) -> list[tuple[float, str]]:
        """Each task's seconds and name, the longest first. A task lasts until the next heading."""
        headings = [(at, text.rstrip("* \n")) for at, text in self.lines if text.startswith(("TASK [", "PLAY "))]
        ends = [*(at for at, _ in headings[1:]), self.seconds]
        spans = [(end - at, name) for (at, name), end in zip(headings, ends, strict=False)]
        return sorted((span for span in spans if span[1].startswith("TASK")), reverse=True)


def _tree_kibibytes(pid: int) -> int:
    """Proportional set sizes, so that a page that forks share counts once."""
    total = 0
    with contextlib.suppress(OSError):  # it may end meanwhile
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(_tree_kibibytes(int(child)) for child in children.read_text().split())
    return total


def _end(process: subprocess.Popen[str]) -> None:
    # Ansible passes SIGTERM on to its workers, which have process groups of their own.
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(5)
    process.kill()


def run(argv: Sequence[str | Path], log: Path, *, memory: bool = False) -> Timed:
    """With `memory`, it also samples the command and its descendants, which costs a little time."""
    lines, sizes, ended = [], [0], threading.Event()
    origin, began = time.monotonic(), time.time()
    with (
        log.open("w", buffering=1) as kept,
        subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            env={**os.environ, "PYTHONUNBUFFERED": "1"},
        ) as process,
    ):

        def watch() -> None:
            while not ended.wait(_SAMPLE_SECONDS):
                if memory:
                    sizes.append(_tree_kibibytes(process.pid))
                if time.monotonic() - origin > _LONGEST_SECONDS:
                    _end(process)

        threading.Thread(target=watch, daemon=True).start()
        try:
            for text in process.stdout or ():
                if text == f"{_MARK}\n":
                    origin, began = time.monotonic(), time.time()
                elif text.strip():
                    lines.append((time.monotonic() - origin, text))
                    kept.write(f"{lines[-1][0]:7.2f} {text}")
            process.wait()
        finally:
            ended.set()
            _end(process)
        timed = Timed(time.monotonic() - origin, began, tuple(lines), max(sizes) / 1024)
        kept.write(f"{timed.seconds:7.2f} ended\n\n")
        kept.writelines(f"{seconds:7.2f} s in {name}\n" for seconds, name in timed.tasks()[:10])
    if process.returncode:
        raise lab.CommandError(f"It exited with {process.returncode}; see {log}:\n{timed.output[-4000:]}")
    return timed
