"""A server's notes on its backups, and the check that rests on them. This needs only the standard library."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._core import formats, layout
from ..._core.backups import names, notes
from ..._core.backups.notes import Copies, Proof
from ..._core.errors import KeelError
from ..._core.model.findings import Finding, Kind
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import snapshots
from ..._host.store.node_files import NodeState


def copies(host: Host, node_state: NodeState) -> Copies:
    """A note about another store or line counts for nothing, and so does a damaged one."""
    settings, trust = node_state.config.settings, node_state.trust
    place = f"{settings.s3_endpoint} {settings.s3_url} {trust.cluster_id} {trust.line}"
    with contextlib.suppress(KeelError):
        noted = formats.loads(Copies, host.disk.read(layout.COPIES_NOTE), layout.COPIES_NOTE)
        if noted.place == place:
            return noted
    return Copies(place, int(host.clock.now()))


def proof(host: Host) -> Proof:
    with contextlib.suppress(KeelError):
        return formats.loads(Proof, host.disk.read(layout.PROOF_NOTE), layout.PROOF_NOTE)
    return Proof()


def save(host: Host, note: Copies | Proof) -> None:
    path, text = layout.COPIES_NOTE if isinstance(note, Copies) else layout.PROOF_NOTE, formats.dumps(note)
    if host.disk.read(path) != text:
        files.write(host.disk, path, text)


def newest_taken(host: Host, node_state: NodeState) -> int:
    own = snapshots.own(host.disk, node_state.trust, node_state.node.name)
    return max((each.taken for each in own), default=0)


def check(host: Host, node_state: NodeState) -> Iterator[Finding]:
    if not node_state.node.has_etcd:
        return
    settings, now = node_state.config.settings, host.clock.now()
    taken = max(newest_taken(host, node_state), host.disk.info(layout.IDENTITY).modified)
    if notes.is_stale(taken, settings.snapshot_interval, now):
        yield Kind.OLD_SNAPSHOT.of(age=names.span(now - taken))
    noted = copies(host, node_state)
    copied = noted.newest or noted.since
    if settings.s3_url and notes.is_stale(copied, settings.snapshot_interval, now):
        error = noted.error.rstrip(".") or "none has been tried, or the store is slow"
        yield Kind.OLD_COPY.of(age=names.span(now - copied), url=settings.s3_url, error=error)
    if error := proof(host).error:
        yield Kind.FAILED_PROOF.of(error=error.rstrip("."))
