"""Keep a sealed and verified copy of each snapshot in S3."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..._core import formats
from ..._core.backups import age, latest, names
from ..._core.backups.names import Snapshot
from ..._core.errors import KeelError
from ..._core.model import state
from ..._core.model.record import TOKEN, Record
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.remote import s3
from ..._host.store import snapshots
from ..._host.store.node_files import NodeState
from .. import fetching
from . import ledger, locks

_LOG = logging.getLogger(__name__)
# An adoption's snapshots may hold Secrets in plain text, and soon expire.
_KINDS = (names.SCHEDULED, names.MANUAL, names.UPGRADE, names.ROTATION)


class UnexportedError(KeelError):
    """Nobody could open a copy."""


def storage(host: Host, node_state: NodeState) -> s3.Storage:
    text = node_state.files.get(state.S3_KEYS_FILE) or formats.dumps(s3.Keys())
    return host.s3.storage(node_state.config.settings, formats.loads(s3.Keys, text, "The S3 keys"))


def passphrase(store: Datastore, record: Record, known_token_id: str = "") -> str:
    """Returns the newest token, if the operator has it."""
    token = record.keys[TOKEN][-1]
    if token.id != known_token_id and store.is_token_unexported(record):
        raise UnexportedError(
            "No snapshot is copied off its host while the generated token has never been exported, since none opens "
            "without it. Run kubeconfig from a controller that keeps its files."
        )
    return token.secret


def _upload(host: Host, place: s3.Storage, path: Path, url: str, token: str) -> list[Snapshot]:
    """Returns the folder's listing, in which the copy has been found as `restore` would look for it."""
    header, size = b"", 0

    def blocks() -> Iterator[bytes]:
        nonlocal header, size
        with host.disk.open(path, "rb") as stream:
            for block in age.sealed(stream, token):
                header, size = header or block, size + len(block)
                yield block

    place.upload(url, blocks())
    listed = place.listed()
    if (url, size) not in [(each.place, each.size) for each in listed] or place.start_of(url, len(header)) != header:
        raise KeelError(
            f"The store has taken {url}, and does not give it back under that name, so no restore would find it. "
            "Set keel_s3_endpoint to the server alone, and keel_s3_url to the bucket and folder."
        )
    return listed


def expired(snapshots_of_node: list[Snapshot], new: str, retention: int) -> list[Snapshot]:
    """Takes them from the newest. The new snapshot never expires, whatever the clock said for the others."""
    scheduled = [each for each in snapshots_of_node if each.kind == names.SCHEDULED]
    return sorted(scheduled, key=lambda each: each.name != new)[retention:]


def _thin_out(node_state: NodeState, place: s3.Storage, listed: list[Snapshot], new: str) -> None:
    """Another line's snapshots stay, and so do those without an id, which may be an earlier cluster's only ones."""
    trust, newest = node_state.trust, latest.of_line(listed, node_state.trust.cluster_id, node_state.trust.line)
    own = [each for each in newest if (each.cluster, each.node) == (trust.name, node_state.node.name)]
    try:
        for old in expired(
            [each for each in own if each.cluster_id], new, node_state.config.settings.snapshot_retention
        ):
            place.delete(old.place)
    except KeelError as error:
        # A bucket with Object Lock may refuse this.
        _LOG.info("Older snapshots stay. %s", error)


def url_of(node_state: NodeState, name: str) -> str:
    return f"{node_state.config.settings.s3_url}/{name}.age"


def copy(host: Host, node_state: NodeState, path: Path, token: str) -> str:
    """Returns the copy's URL. The caller holds the lock for copying."""
    place, url = storage(host, node_state), url_of(node_state, path.name)
    listed = _upload(host, place, path, url, token)
    noted, present = ledger.copies(host, node_state), {each.name for each in snapshots.listed(host.disk)}
    kept = [name for name in noted.copied if name in present or names.read(name).taken == noted.newest]
    ledger.save(host, replace(noted, copied=tuple(sorted({*kept, path.name})), error=""))
    # A copy that comes late must not push a newer one out.
    _thin_out(node_state, place, listed, path.name if names.read(path.name).taken >= noted.newest else "")
    return url


def pending(host: Host, node_state: NodeState) -> list[Snapshot]:
    """Returns the snapshots that have no copy, from the newest. Those of earlier releases have had their turn."""
    copied = ledger.copies(host, node_state).copied
    own = snapshots.own(host.disk, node_state.trust, node_state.node.name)
    return [each for each in own if each.kind in _KINDS and each.epoch and each.name not in copied]


def copy_next(host: Host, node_state: NodeState) -> None:
    """The sync service calls this again and again, and so repeats a copy until it is there."""
    with locks.held(host, locks.COPYING):
        noted = ledger.copies(host, node_state)
        ledger.save(host, noted)
        try:
            for snapshot in pending(host, node_state)[:1]:
                with fetching.connected(host, node_state) as store:
                    token = passphrase(store, store.view().record)
                copy(host, node_state, Path(snapshot.place), token)
        except (KeelError, OSError, ImportError) as error:
            ledger.save(host, replace(noted, error=str(error)))
            raise
