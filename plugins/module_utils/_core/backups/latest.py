"""Decide which snapshot `latest` means.

A restore on blank hosts starts a new line of a cluster, since the hosts of the old one may still run, as in a drill.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import KeelError
from . import names
from .names import Snapshot

# These hold data from before the cluster was ours, or from an epoch that has ended.
_LAST_RESORTS = ("", "kubeadm", "aside")


class NoSnapshotError(KeelError):
    """Another place may have one."""


@dataclass(frozen=True)
class Owner:
    """The inventory's hosts belong to this line. Blank hosts have no id, and may know the name."""

    cluster_id: str = ""
    line: int = 0
    name: str = ""


def newest(snapshots: Iterable[Snapshot]) -> Snapshot | None:
    """Of a snapshot and its copy, it returns the one that comes first."""
    return max(snapshots, key=lambda each: each.order, default=None)


def of_line(snapshots: Iterable[Snapshot], cluster_id: str, line: int) -> list[Snapshot]:
    """Returns them from the newest."""
    found = (each for each in snapshots if each.kind not in _LAST_RESORTS and each.is_of(cluster_id, line))
    return sorted(found, key=lambda each: each.order, reverse=True)


def _heads(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """Returns the newest of each line. A name without an id belongs to any cluster's first line."""
    lines = {(each.cluster_id, each.line) for each in snapshots if each.cluster_id} or {("", 0)}
    return [head for line in sorted(lines) for head in of_line(snapshots, *line)[:1]]


def _choice(heads: Sequence[Snapshot]) -> str:
    def origin(head: Snapshot) -> str:
        return f"as restored on blank hosts on {names.date(head.line)}" if head.line else "as it was founded"

    listed = (f"\n- {each.place}, of {names.date(each.taken)}: {each.cluster_id} {origin(each)}" for each in heads)
    return f"Set keel_snapshot to the one that you mean:{''.join(listed)}"


def choose(snapshots: Sequence[Snapshot], owner: Owner) -> Snapshot:
    if owner.cluster_id and (own := of_line(snapshots, owner.cluster_id, owner.line)):
        return own[0]
    named = [each for each in snapshots if each.cluster in ("", owner.name)]
    heads = _heads(named) or _heads(snapshots)
    if heads and owner.cluster_id:
        raise NoSnapshotError(f"No snapshot in reach is of the line that these hosts belong to. {_choice(heads)}")
    if heads[1:]:
        raise KeelError(f"There are snapshots of {len(heads)} lines, so latest could be either. {_choice(heads)}")
    if found := newest(heads or snapshots):
        return found
    raise NoSnapshotError(
        "No etcd host that answered has a snapshot, nor does keel_s3_url. Name a file in keel_snapshot."
    )
