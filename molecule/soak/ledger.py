"""Which of the probe's numbered writes the cluster must hold, and which a restore must have undone."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Backup:
    # Writes that were owed before the snapshot began.
    held: frozenset[int]
    # No later write had begun when it ended.
    last_possible: int


class Ledger:
    """The probe makes one write at a time, so the one after the last that it has logged may be under way."""

    def __init__(self) -> None:
        self.owed: set[int] = set()
        self.acknowledged: set[int] = set()
        self.last = 0
        self._undone: set[int] = set()
        self._owed_from = 1

    def note(self, outcomes: Mapping[int, bool]) -> None:
        new = {number for number, acknowledged in outcomes.items() if acknowledged}
        self.acknowledged |= new
        self.owed |= {number for number in new if number >= self._owed_from}
        self.last = max([self.last, *outcomes])

    def backup(self, owed_before: Collection[int]) -> Backup:
        return Backup(frozenset(owed_before), self.last + 1)

    def restored(self, backup: Backup, last_before: int) -> None:
        """A write during the restore may have gone to either epoch, so nothing is asked of it."""
        self.owed, self._owed_from = set(backup.held), self.last + 2
        self._undone |= {number for number in self.acknowledged if backup.last_possible < number <= last_before}

    def problems(self, present: Collection[int]) -> list[str]:
        wrong = {
            "acknowledged writes are lost": self.owed.difference(present),
            "writes from after the snapshot have outlived its restore": self._undone.intersection(present),
        }
        return [f"{len(numbers)} {what}, such as {sorted(numbers)[:10]}" for what, numbers in wrong.items() if numbers]
