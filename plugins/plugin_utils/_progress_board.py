"""Ansible runs each host's task in a process of its own. They share this board, so that only one of them speaks."""

from __future__ import annotations

import contextlib
import fcntl
import json
from dataclasses import asdict, dataclass
from pathlib import Path

SECONDS = 10
_LINES = 3
# A process that was killed cannot take its entry down.
_STALE_SECONDS = 5


@dataclass(frozen=True)
class Entry:
    phase: str
    host: str
    # This reads like "host 2 of 3", and is empty for a task that runs once for all.
    place: str
    awaited: str
    began: float
    at: float

    def line(self) -> str:
        notes = ", ".join(filter(None, (self.place, f"{self.at - self.began:.0f} s")))
        return f"WAITING [{self.phase}] {self.host} ({notes}): {self.awaited}"


class Board:
    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._own = folder, folder / f"{name}.json"

    def post(self, entry: Entry) -> list[str]:
        """Returns the lines to show, for all hosts, if they are due."""
        self._folder.mkdir(exist_ok=True)
        self._own.with_suffix(".new").write_text(json.dumps(asdict(entry)))
        self._own.with_suffix(".new").replace(self._own)
        if entry.at - entry.began < SECONDS or not self._take_turn(entry.at):
            return []
        entries = sorted(self._entries(entry.at), key=lambda each: each.began)
        shown, rest = (entries[:_LINES], entries[_LINES:]) if entries[_LINES + 1 :] else (entries, [])
        return [*(each.line() for each in shown), *([f"WAITING [{entry.phase}] {len(rest)} more hosts"] * bool(rest))]

    def leave(self) -> None:
        self._own.unlink(missing_ok=True)

    def _take_turn(self, now: float) -> bool:
        with contextlib.suppress(BlockingIOError), (self._folder / "due").open("a+") as due:
            fcntl.flock(due, fcntl.LOCK_EX | fcntl.LOCK_NB)
            due.seek(0)
            if now >= float(due.read() or 0):
                due.truncate(0)
                due.write(str(now + SECONDS))
                return True
        return False

    def _entries(self, now: float) -> list[Entry]:
        found = []
        for path in self._folder.glob("*.json"):
            with contextlib.suppress(FileNotFoundError):
                found.append(Entry(**json.loads(path.read_text())))
        return [each for each in found if now - each.at < _STALE_SECONDS]
