"""A playbook that runs in the background."""

import contextlib
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

LONGEST_SECONDS = 900


@dataclass(frozen=True)
class Run:
    process: "subprocess.Popen[bytes]"
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    @property
    def task(self) -> str:
        return str(["its start", *re.findall(r"^TASK \[(?:\S+ : )?(.*)\]", self.output, re.MULTILINE)][-1])

    def has_surveyed(self) -> bool:
        return self.output.count("PLAY [") > 1 or self.process.poll() is not None

    def is_over(self) -> bool:
        """All but its closing report, perhaps."""
        return bool(re.search(r"TASK \[kubekeel.cluster.report |PLAY RECAP", self.output)) or (
            self.process.poll() is not None
        )

    def wait(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)

    def succeeds(self) -> bool:
        self.wait(LONGEST_SECONDS)
        assert self.process.poll() is not None, f"It still runs after {LONGEST_SECONDS} s:\n{self.output}"
        return not self.process.returncode

    def errors(self) -> str:
        return " ".join(line[:600] for line in self.output.splitlines() if line.startswith("fatal:"))[:1500]
