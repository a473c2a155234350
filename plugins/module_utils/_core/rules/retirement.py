"""The public part of the record is enough to tell which copies hold a retired key."""

from __future__ import annotations

from ..model.record import RETIRE, UNTRUST, Record

# Any rotation's last step has a higher generation.
_IN_THE_PAST = 1


def _is_retiring(record: Record) -> bool:
    """A rollback retires the keys that it had brought in."""
    return record.rotation.step in (RETIRE, UNTRUST)


def _rotations(record: Record) -> set[str]:
    return {*record.finished_rotations, *([record.rotation.id] if _is_retiring(record) else [])}


def has_rotated(record: Record) -> bool:
    return bool(_rotations(record))


def has_retired_since(earlier: Record | None, record: Record) -> bool:
    """A copy of unknown age is taken to be as old as the cluster."""
    if earlier is None:
        return has_rotated(record) or record.carried.has_retired_keys
    is_rotated = bool(_rotations(record) - set(earlier.finished_rotations))
    return is_rotated or (record.carried.has_retired_keys and not earlier.carried.has_retired_keys)


def is_superseded(earlier: Record, record: Record) -> bool:
    """Checks that each earlier key is in `record` or retired. A restore may have gone back to before some."""
    if earlier.cluster_id != record.cluster_id:
        return False
    is_ancestor = not earlier.rotation.step and set(earlier.finished_rotations) <= set(record.finished_rotations)
    return earlier.epoch == record.epoch or is_ancestor


def generation_to_scrub(record: Record) -> int:
    """etcd's files must hold nothing from before this generation of the record. With 0 they may hold anything.

    Only a rotation's last step tells its generation. Another installer's keys, and the rotations of a release that did
    not scrub, need one scrub at any time afterwards.
    """
    if record.rotation.step:
        return record.rotation.since if _is_retiring(record) else 0
    return _IN_THE_PAST if has_retired_since(None, record) else 0
