from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

NO_SPACE = "NOSPACE"
# etcd's own default is 2 GiB. This is the most that it recommends.
DEFAULT_QUOTA = 8 << 30
_WARNING_SHARE = 0.8
# Closer to its quota than this, a member would raise the alarm again at once.
USABLE_SHARE = 0.9


@dataclass(frozen=True)
class Usage:
    """Sizes are in bytes."""

    # The quota limits this size of the member's file.
    size: int
    in_use: int
    # A quota of 0 means none.
    quota: int

    @property
    def is_nearly_full(self) -> bool:
        return 0 < self.quota * _WARNING_SHARE < self.size

    @property
    def has_room(self) -> bool:
        return not self.quota or self.size <= self.quota * USABLE_SHARE

    def __str__(self) -> str:
        quota = f"{self.quota >> 20} MiB" if self.quota else "no quota"
        return f"{self.size >> 20} MiB of {quota} ({self.in_use >> 20} MiB in use)"


def fullest(usages: Sequence[Usage]) -> Usage | None:
    return max(usages, key=lambda each: each.size / each.quota if each.quota else 0, default=None)


def larger_quota(size: int) -> str:
    return f"set quota-backend-bytes in keel_etcd_args to {2 * size} or more, and run site"
