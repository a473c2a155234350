from __future__ import annotations

import collections
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

TRYING, PROVEN, UNDOING, FAILED = "trying", "proven", "undoing", "failed"
_FIRST_PAUSE, _LONGEST_PAUSE = 600, 86400


def is_digest(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{64}", text))


def of_majority(packages: Sequence[str]) -> str:
    """The cluster's package is the one that most servers run, so neither a canary nor a lost server decides it."""
    return next((each for each, count in collections.Counter(packages).items() if 2 * count > len(packages)), "")


@dataclass(frozen=True)
class Following:
    """Both packages of a trial read and write this note, so its format never changes."""

    KIND = "following"

    # The agent ran the package at this path when it wrote the note.
    package: str = ""
    # The agent stays on that package for as long as the cluster's has this digest.
    settled: str = ""
    # The package with this digest is on trial, or has failed.
    tried: str = ""
    stage: str = ""
    # These services were healthy before the trial, and must be healthy after it.
    watched: tuple[str, ...] = ()
    problem: str = ""
    # After a failure, the next trial waits `pause` seconds, until `retry_at`.
    pause: int = 0
    retry_at: int = 0

    @property
    def is_under_way(self) -> bool:
        return self.stage in (TRYING, PROVEN, UNDOING)

    @property
    def failed(self) -> str:
        return self.tried if self.stage in (UNDOING, FAILED) else ""

    def trying(self, digest: str, watched: Sequence[str]) -> Following:
        pause = self.pause if digest == self.failed else 0
        return Following(self.package, self.settled, digest, TRYING, tuple(watched), pause=pause)

    def failing(self, stage: str, problem: str, now: float) -> Following:
        pause = min(max(4 * self.pause, _FIRST_PAUSE), _LONGEST_PAUSE)
        return replace(self, stage=stage, problem=problem, pause=pause, retry_at=int(now) + pause)

    def is_paused(self, digest: str, now: float) -> bool:
        """A clock that was set back does not make the pause longer."""
        return digest == self.failed and 0 < self.retry_at - now <= self.pause
