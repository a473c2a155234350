from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import layout
from ..errors import KeelError
from ..model import roles
from ..model.record import ETCD, RETIRE, STAGE, UNTRUST, Key, Record
from ..model.settings import NodeSettings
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


@dataclass(frozen=True)
class Marker:
    """The restoring host keeps the marker from the snapshot's verification until the cluster works again."""

    KIND = "restore-marker"

    source: str
    state: str
    # This is the restored record.
    sealed: str


def is_file(snapshot: str) -> bool:
    return snapshot not in (LATEST, SURVIVOR) and not snapshot.startswith("s3://")


def restored(record: Record, etcd_authority: Key, latest_epoch: int, now: float) -> Record:
    """Starts a later epoch, with an etcd CA that no old server has, so that none can rejoin by itself."""
    # A rotation's own snapshots are taken before its first change and after its last.
    if record.rotation.step == STAGE:
        record = rotation.roll_back(record)
    if record.rotation.step in (RETIRE, UNTRUST):
        record = rotation.advance(record)
    record = record.with_restored_sections()
    epoch = max(int(now), record.epoch + 1, latest_epoch + 1)
    return replace(record.changed(keys={**record.keys, ETCD: (etcd_authority,)}), epoch=epoch)


def revision_bump(epoch: int, revision: int) -> int:
    """An epoch's first revision depends on the epoch alone, so that it is past those of every earlier one.

    A client that has seen a higher revision than the restored cluster's would wait for it, and miss every change.
    """
    missing = epoch * _REVISIONS_PER_SECOND - revision
    return missing if missing > 0 else _BLIND_BUMP


def check_fits(size: int, settings: NodeSettings) -> None:
    """Over its quota, the restored etcd would refuse the writes that finish the restore."""
    word = settings.etcd_args.get("quota-backend-bytes", (str(capacity.DEFAULT_QUOTA),))[-1]
    if not word.isdigit():
        return
    quota = int(word) or _QUOTA_OF_ETCD
    if size > quota * capacity.USABLE_SHARE:
        raise KeelError(
            f"Even defragmented, the data takes {size >> 20} MiB, and etcd's quota is {quota >> 20} MiB. "
            f"Set quota-backend-bytes in keel_etcd_args to {2 * size} or more."
        )


def unconfirmed(confirm: str, cluster_name: str) -> list[str]:
    problem = f"restore replaces all of the cluster's data. To go ahead, set keel_confirm={cluster_name}."
    return [] if confirm == cluster_name else [problem]


def check_none_unfinished(hosts: Sequence[InventoryHost]) -> None:
    staged = [host for host in hosts if host.survey.restore == STAGED]
    if staged:
        raise KeelError.unchanged(
            f"A restore on {names(staged)} is not finished.",
            f"Run restore again or, to give it up, delete {layout.RESTORE_MARKER} there and run site.",
        )


def choose_host(hosts: Sequence[InventoryHost], snapshot: str) -> InventoryHost | None:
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
        return max(able, key=lambda host: host.survey.newest_snapshot) if snapshot == LATEST else able[0]
    serving = [host for host in able if host.membership.serving and not host.has_lost_address]
    if serving:
        raise KeelError.unchanged(
            f"etcd still has quorum on {names(serving)}, so there is nothing to recover.",
            "Take lost servers out with remove_node, and add new ones with site.",
        )
    if not any(host.joined for host in able):
        raise KeelError.unchanged("No etcd host that answered has any data.", "Restore a snapshot instead.")
    return None
