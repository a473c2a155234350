from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import formats, layout
from ..backups import latest
from ..backups.latest import Owner
from ..backups.names import Snapshot, when
from ..backups.names import read as read_name
from ..errors import KeelError
from ..model import roles, tokens
from ..model.record import ETCD, STAGE, TOKEN, Key, Record
from ..model.settings import NodeSettings, Versions, disagreements
from ..model.survey import InventoryHost
from . import capacity, rotation
from .topology import names, servers

LATEST, SURVIVOR = "latest", "survivor"
STAGED, STARTED = "staged", "started"
# etcd cannot write this fast.
_REVISIONS_PER_SECOND = 100_000
# This bump is for a snapshot whose revision is ahead of the clock.
_BLIND_BUMP = 10**9
# etcd uses this quota when it is given 0.
_QUOTA_OF_ETCD = 2 << 30
_FREE_SHARE, _FEW_FREE_BYTES = 0.25, 32 << 20
_LISTED = re.compile(rf"((?P<host>[^/\s]+): ?)?({re.escape(layout.SNAPSHOTS)}/)?(?P<name>[^/\s]+)")


@dataclass(frozen=True)
class Marker:
    """The restoring host keeps the marker from the snapshot's verification until the cluster works again."""

    KIND = "restore-marker"

    source: str
    state: str
    # This is the restored record.
    sealed: str
    # These lines tell which snapshot it is, and what has become of its trust.
    notes: tuple[str, ...] = field(default=(), metadata={formats.SINCE: {KIND: 2}})


def is_file(snapshot: str) -> bool:
    return snapshot not in (LATEST, SURVIVOR) and not snapshot.startswith("s3://")


def on_server(snapshot: str, hosts: Sequence[InventoryHost]) -> list[InventoryHost]:
    """Returns the hosts that have the snapshot, if it is named as `snapshot` lists it, or by its name alone."""
    match = _LISTED.fullmatch(snapshot)
    found = [host for host in hosts if match and match["name"] in host.survey.snapshots]
    return sorted(found, key=lambda host: not (match and host.is_named([match["host"] or ""])))


def may_be_on_server(snapshot: str) -> bool:
    return bool(_LISTED.fullmatch(snapshot))


def path_on_server(snapshot: str) -> str:
    return _LISTED.sub(rf"{layout.SNAPSHOTS}/\g<name>", snapshot)


def at_rest(record: Record, token: str) -> Record:
    """A rotation's own snapshots are taken before its first change and after its last.

    Whoever opens the first with the new `token` has that one in hand, and so it is the one that stays.
    """
    rested, newest = rotation.at_rest(record), record.keys[TOKEN][-1]
    is_staged = record.rotation.step == STAGE and tokens.matches(token, tokens.digest(newest.secret))
    return replace(rested, keys={**rested.keys, TOKEN: (newest,)}) if is_staged else rested


def restored(record: Record, etcd_authority: Key, latest_epoch: int, now: float, line: int | None = None) -> Record:
    """Starts a later epoch, with an etcd CA that no old server has, so that none can rejoin by itself.

    `line` is that of the hosts. Blank hosts start a new one.
    """
    record = rotation.at_rest(record).with_restored_sections()
    epoch = max(int(now), record.epoch + 1, latest_epoch + 1)
    changed = record.changed(keys={**record.keys, ETCD: (etcd_authority,)})
    return replace(changed, epoch=epoch, line=epoch if line is None else line)


def _version_problems(versions: Versions, stated: Mapping[str, Any]) -> list[str]:
    problem = (
        f"The snapshot is of Kubernetes {versions.kubernetes} and etcd {versions.etcd}. "
        "Set keel_kubernetes_version and keel_etcd_version to those, or leave them unset."
    )
    return [] if versions.overridden(stated) == versions else [problem]


def problems(record: Record, stated: Mapping[str, Any], cluster_id: str, confirm: str) -> list[str]:
    """Compares a snapshot's record with the inventory's variables and the hosts' cluster."""
    if stated.get("cluster_name", record.name) != record.name:
        return [
            f"The inventory and the snapshot disagree: keel_cluster_name is {stated['cluster_name']}, and the "
            f"snapshot is of {record.name}. Use a snapshot of that cluster, or the inventory of this one."
        ]
    foreign = (
        f"The snapshot is of {record.name}, and the hosts belong to another cluster. Use a snapshot of theirs, or "
        "blank hosts. reset makes them blank, and deletes their data and their automatic snapshots."
    )
    return [
        *disagreements(record.name, record.settings, stated),
        *(unconfirmed(confirm, record.name) if cluster_id in ("", record.cluster_id) else [foreign]),
        *_version_problems(record.versions, stated),
    ]


def described(snapshot: Snapshot, versions: Versions, now: float) -> str:
    of = f"of Kubernetes {versions.kubernetes} and etcd {versions.etcd}"
    return f"The data is from {snapshot.place}, {when(snapshot.taken, now)}, {of}."


def told(record: Record, notes: Sequence[str]) -> dict[str, Any]:
    """Returns what the controller learns of a snapshot."""
    versions = {"kubernetes_version": record.versions.kubernetes, "etcd_version": record.versions.etcd}
    return {"versions": versions, "settings": formats.plain(record.settings), "notes": list(notes)}


def revision_bump(epoch: int, revision: int) -> int:
    """An epoch's first revision depends on the epoch alone, so that it is past those of every earlier one.

    A client that has seen a higher revision than the restored cluster's would wait for it, and miss every change.
    """
    missing = epoch * _REVISIONS_PER_SECOND - revision
    return missing if missing > 0 else _BLIND_BUMP


def _quota(settings: NodeSettings) -> int:
    """Returns 0 for none."""
    word = settings.etcd_args.get("quota-backend-bytes", (str(capacity.DEFAULT_QUOTA),))[-1]
    return (int(word) or _QUOTA_OF_ETCD) if word.isdigit() else 0


def is_worth_defragmenting(size: int, free: int, settings: NodeSettings) -> bool:
    """etcd fills free pages again by itself. Near the quota, even what half-empty pages would give back counts."""
    is_wasteful = free > max(size * _FREE_SHARE, _FEW_FREE_BYTES)
    return is_wasteful or capacity.Usage(size, size - free, _quota(settings)).is_nearly_full


def check_fits(size: int, settings: NodeSettings) -> None:
    """Over its quota, the restored etcd would refuse the writes that finish the restore."""
    quota = _quota(settings)
    if quota and size > quota * capacity.USABLE_SHARE:
        raise KeelError(
            f"Even defragmented, the data takes {size >> 20} MiB, and etcd's quota is {quota >> 20} MiB. "
            f"Set quota-backend-bytes in keel_etcd_args to {2 * size} or more."
        )


def unconfirmed(confirm: str, cluster_name: str) -> list[str]:
    problem = (
        "restore replaces all of the cluster's data, and the pods that the snapshot lacks are ended. "
        f"To go ahead, set keel_confirm={cluster_name}."
    )
    return [] if confirm == cluster_name else [problem]


def check_none_unfinished(hosts: Sequence[InventoryHost]) -> None:
    staged = [host for host in hosts if host.survey.restore == STAGED]
    if staged:
        raise KeelError.unchanged(
            f"A restore on {names(staged)} is not finished.",
            f"Run restore again or, to give it up, delete {layout.RESTORE_MARKER} there and run site.",
        )


def owner_of(hosts: Sequence[InventoryHost], name: str) -> Owner:
    """Hosts that an earlier restore has left behind may be of another line."""
    members = [host.membership for host in hosts if host.joined]
    newest = max(members, key=lambda each: (each.epoch, bool(each.cluster_name)), default=None)
    return Owner(newest.cluster_id, newest.line, newest.cluster_name) if newest else Owner(name=name)


def holders(hosts: Sequence[InventoryHost], snapshot: str, owner: Owner) -> list[InventoryHost]:
    """Returns the hosts that have the snapshot or, for `latest`, the newest that is on any of them."""
    if snapshot == LATEST:
        held = [read_name(*each) for host in hosts for each in host.survey.snapshots.items()]
        with contextlib.suppress(latest.NoSnapshotError):
            return on_server(latest.choose(held, owner).place, hosts)
    return on_server(snapshot, hosts)


def reader_among(able: Sequence[InventoryHost], holding: Sequence[InventoryHost], snapshot: str) -> InventoryHost:
    """Returns the host that opens the snapshot. `able` must not be empty."""
    if found := [host for host in holding if host in able]:
        return found[0]
    # A server with S3 has copied its snapshot there.
    if holding and not (snapshot == LATEST and "s3_url" in holding[0].given):
        raise KeelError.unchanged(
            f"The snapshot is in {layout.SNAPSHOTS} on {names(holding)}, which is no etcd host of this run.",
            "Copy it to the controller, and set keel_snapshot to that file.",
        )
    return able[0]


def choose_host(
    hosts: Sequence[InventoryHost], snapshot: str, holding: Sequence[InventoryHost] = ()
) -> InventoryHost | None:
    """Returns None if the survivors must first be compared."""
    limited = [host for host in servers(hosts) if not host.in_run and not host.silence]
    if limited:
        raise KeelError(f"A restore stops every server, and --limit leaves out {names(limited)}. Run it without.")
    able = sorted(
        (host for host in hosts if roles.ETCD in host.roles and not host.silence), key=lambda host: host.node_name
    )
    if not able:
        raise KeelError.unchanged("No etcd host of the inventory answered.", "Bring one up, or add a blank one.")
    resumed = [host for host in able if host.survey.restore]
    if resumed:
        return resumed[0]
    if snapshot != SURVIVOR:
        return reader_among(able, holding, snapshot)
    serving = [host for host in able if host.membership.serving and not host.has_lost_address]
    if serving:
        raise KeelError.unchanged(
            f"etcd still has quorum on {names(serving)}, so there is nothing to recover.",
            "Take lost servers out with remove_node, and add new ones with site.",
        )
    if not any(host.joined for host in able):
        raise KeelError.unchanged("No etcd host that answered has any data.", "Restore a snapshot instead.")
    return None
