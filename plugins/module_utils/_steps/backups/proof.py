"""Prove that a snapshot restores: every kind of object lists, and every Secret decrypts."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import dataclass, replace

from ..._core import layout
from ..._core.backups import latest, names
from ..._core.backups.names import Snapshot
from ..._core.backups.notes import Proof
from ..._core.errors import KeelError, UnreachableError
from ..._host.host import Host
from ..._host.remote import kube_kinds
from ..._host.remote.kube import Kube
from ..._host.store import node_files, snapshots
from ..._host.store.node_files import NodeState
from ..executor import Action, Report, Step
from ..restore import snapshot as taking
from . import copies, drill, ledger, locks, opening
from .drill import Drill
from .request import LackingError, Source

_DAY, _HOUR = 86400, 3600
_PAGE, _LISTED = "50", 5


@dataclass(frozen=True)
class _Census:
    kinds: int
    # Kinds without objects are left out.
    counts: dict[str, int]
    unread: tuple[str, ...]


def _count(api: Kube, path: str) -> int:
    pages = api.metadata_only().pages(path, limit=_PAGE)
    counts = [len(page.get("items") or ()) if page else None for page in pages]
    if None in counts:
        raise UnreachableError("it is not served")
    return sum(filter(None, counts))


def _census(host: Host, served: Drill) -> _Census:
    counts = {}
    unread: list[str] = []
    failures: list[str] = []
    with served.api.session() as api:
        for resource in kube_kinds.stored(api):
            try:
                # A custom resource is served a moment after the API server is ready.
                seconds = 5 if resource.is_custom and not resource.has_webhook else 0
                count = functools.partial(_count, api, resource.path())
                counts[resource.label] = host.clock.retry(count, UnreachableError, seconds)
            except KeelError as error:
                (unread if resource.has_webhook else failures).append(f"{resource.label}: {error}")
    if failures:
        listed = "".join(f"\n- {each}" for each in failures[:_LISTED])
        raise KeelError(f"{served.snapshot.place} is whole, but {len(failures)} kind(s) in it cannot be read:{listed}")
    return _Census(len(counts), {kind: count for kind, count in counts.items() if count}, tuple(unread))


def _note(host: Host, record_id: str, line: int) -> None:
    """Only a proof of the host's own line counts for `status`."""
    with contextlib.suppress(KeelError):
        trust = node_files.require_server(host).trust
        if (trust.cluster_id, trust.line) == (record_id, line):
            ledger.save(host, Proof(int(host.clock.now())))


def run(host: Host, source: Source) -> Step:
    # The copy in S3 is the one that outlives the servers.
    with drill.serving(host, source, opening.locate(host, source, prefers_s3=True)) as served:
        census, record = _census(host, served), served.record
    yield Action(lambda: _note(host, record.cluster_id, record.line))
    values = {
        "snapshot": served.snapshot.place,
        "taken": served.snapshot.taken,
        "cluster_name": record.name,
        "versions": {"kubernetes_version": record.versions.kubernetes, "etcd_version": record.versions.etcd},
        "kinds": census.kinds,
        "counts": census.counts,
        "unread": list(census.unread),
    }
    yield Report(values)


def _subject(host: Host, node_state: NodeState) -> Snapshot | None:
    """Returns the node's newest backup, if that is of its present token and versions."""
    if node_state.config.settings.s3_url:
        copied = ledger.copies(host, node_state).copied
        found = latest.newest(names.read(copies.url_of(node_state, name)) for name in copied)
    else:
        found = latest.newest(snapshots.own(host.disk, node_state.trust, node_state.node.name))
    is_current = found is not None and found.taken >= int(taking.token_changed(host))
    return found if is_current and not node_state.trust.rotation.step else None


def daily(host: Host, node_state: NodeState) -> None:
    """A store that does not answer proves nothing either way, and the check of the copies tells of it."""
    drill.clear_remains(host)
    noted, now = ledger.proof(host), host.clock.now()
    due = max(noted.proved + _DAY, noted.failed + _HOUR, host.disk.info(layout.IDENTITY).modified + _HOUR)
    if now < due or (subject := _subject(host, node_state)) is None:
        return
    source = Source(subject.place)
    try:
        with drill.serving(host, source, opening.locate(host, source)) as served:
            _census(host, served)
    except (UnreachableError, locks.BusyError, LackingError):
        raise
    except (KeelError, OSError) as error:
        ledger.save(host, replace(noted, failed=int(now), error=str(error)))
        raise
    ledger.save(host, Proof(int(now)))
