"""A server keeps these notes on its disk, so that its checks need neither etcd nor S3."""

from __future__ import annotations

from dataclasses import dataclass

from . import names

# With a very short interval, the pauses of the sync service would otherwise count as a fault.
_SHORTEST_GRACE = 30


@dataclass(frozen=True)
class Copies:
    KIND = "snapshot-copies"

    # The store and its folder have been configured since that time.
    place: str = ""
    since: int = 0
    # These snapshots have a verified copy there. Those that have left the disk drop out, except for the newest.
    copied: tuple[str, ...] = ()
    # The last attempt has failed for this reason.
    error: str = ""

    @property
    def newest(self) -> int:
        return max((names.read(name).taken for name in self.copied), default=0)


@dataclass(frozen=True)
class Proof:
    KIND = "snapshot-proof"

    # A snapshot was last proved at this time.
    proved: int = 0
    # An attempt since then has failed, at this time and for this reason.
    failed: int = 0
    error: str = ""


def is_stale(newest: float, interval: int, now: float) -> bool:
    return bool(interval) and now - newest > max(2 * interval, _SHORTEST_GRACE)
