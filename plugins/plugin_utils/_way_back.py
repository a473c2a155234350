"""An upgrade or a rotation names the snapshots that it has taken."""

from __future__ import annotations

from dataclasses import dataclass

from ._run import Run


@dataclass(frozen=True)
class WaysBack:
    snapshots: tuple[str, ...] = ()

    def after(self, earlier: WaysBack) -> WaysBack:
        return WaysBack(tuple(dict.fromkeys((*earlier.snapshots, *self.snapshots))))


def lines(run: Run) -> list[str]:
    return [f"A snapshot is on {each}." for each in run.result(WaysBack).snapshots]
