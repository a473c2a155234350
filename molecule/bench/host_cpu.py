"""The CPU that every process of a host uses, pods included."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from harness import lab


@dataclass(frozen=True)
class Used:
    seconds: float
    # This has each unit's milliseconds.
    units: dict[str, float]

    def above(self, rest: Used) -> Used:
        share = self.seconds / rest.seconds
        return Used(self.seconds, {name: each - share * rest.units.get(name, 0) for name, each in self.units.items()})

    def total(self, only: Collection[str] = ()) -> float:
        return sum(each for name, each in self.units.items() if not only or name in only)

    def shares(self, divisor: float) -> str:
        largest = sorted(self.units.items(), key=lambda each: -each[1])
        return ", ".join(f"{name} {each / divisor:.0f}" for name, each in largest if abs(each) >= divisor)


def during(host: str, work: Callable[[], object]) -> Used:
    program = Path(__file__).with_name("host_cpu_program.py").read_text()
    before = json.loads(lab.ssh(host, "python3 -", stdin=program).stdout)
    work()
    after = json.loads(lab.ssh(host, "python3 -", stdin=program).stdout)
    units = {name: 1000 * (each - before["used"].get(name, 0)) for name, each in after["used"].items()}
    return Used(after["at"] - before["at"], units)


def over(host: str, seconds: float) -> Used:
    return during(host, lambda: time.sleep(seconds))
