"""Once every etcd member has run a new minor version, the cluster's version moves, and no older binary starts.

etcd decides that by itself, seconds after the last member's start. So etcd is asked, and not the record.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..._core import layout
from ..._core.components import units
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.record import Record
from ..._core.rules.membership import NotYetError
from ..._core.values import version_key
from ..._host.etcd.datastore import Datastore
from ..._host.etcd.members import Members
from ..._host.host import Host
from ..._host.store import node_files, revisions, snapshots
from ..._host.store.node_files import NodeState
from .. import fetching
from ..executor import Step, change
from . import target
from .wanted import Upgrade, Wanted

_UNIT = units.service(units.DATASTORE)


def _is_older(version: str, others: Iterable[str]) -> bool:
    return any(version_key(version)[:2] < version_key(each)[:2] for each in others)


def _of_members(host: Host, ips: Iterable[str]) -> Iterator[str]:
    for ip in ips:
        with contextlib.suppress(UnreachableError, NotYetError):
            yield from host.etcd.cluster_versions_at(ip)


def _of_data(host: Host) -> list[str]:
    """A damaged or missing file tells nothing, and no version starts on it."""
    with contextlib.suppress(KeelError, OSError), host.disk.open(Path(layout.ETCD_DATA, "member/snap/db"), "rb") as db:
        return host.etcd.cluster_versions_in(snapshots.reader(db))
    return []


def _stop_for(host: Host, older: str, ips: list[str]) -> bool:
    """Returns whether `older` can start. If it cannot, the member goes on running."""
    if _is_older(older, _of_members(host, ips)):
        return False
    # The version can move for as long as this member runs, and its file is whole only once it has stopped.
    host.systemd.act("stop", [_UNIT])
    if _is_older(older, _of_data(host)) or _is_older(older, _of_members(host, ips)):
        host.systemd.act("start", [_UNIT])
        return False
    return True


def prepare_undo(host: Host) -> tuple[Revision | None, str]:
    """Returns the revision to go back to, if one is left, and a sentence on an etcd that must stay as it is."""
    previous = Revision(revisions.last_good(host))
    if units.DATASTORE not in previous.units:
        return previous, ""
    now = node_files.require(host)
    before = replace(now, files=previous.files)
    old, new = before.config.versions.etcd, now.config.versions.etcd
    if not _is_older(old, [new]) or _stop_for(host, old, [each.ip for each in before.server_list.etcd]):
        return previous, ""
    note = (
        f"etcd stays at {new}, because the cluster's version has moved and {old} would not start. "
        "Only a restore of the snapshot from before the upgrade goes back.\n"
    )
    wanted = Wanted(package=before.config.package, upgrade=Upgrade("etcd", new))
    rest = target.of_server(host, before, fetching.cached(now), wanted)
    return None if rest.files == now.files else rest, note


def following(wanted: Wanted, node_state: NodeState, trust: Record) -> Wanted:
    """A host that has missed a minor upgrade, such as one whose join was unfinished, takes the record's etcd."""
    is_behind = node_state.node.has_etcd and _is_older(node_state.config.versions.etcd, [trust.versions.etcd])
    return replace(wanted, upgrade=Upgrade("etcd", trust.versions.etcd)) if is_behind and not wanted.upgrade else wanted


def require_usable(host: Host, version: str, members: Members) -> None:
    """An etcd that is too old exits at once, which must not be taken for damaged data or a closed port."""
    listed = host.clock.retry(members.listed, NotYetError, 20)
    found = list(_of_members(host, [each.ip for each in listed if each.name]))
    if _is_older(version, found):
        minor = max(found, key=version_key).rpartition(".")[0]
        raise KeelError(
            f"Its etcd {version} cannot run in this cluster, which an unfinished upgrade has taken to etcd {minor}. "
            "Run upgrade with a --limit that leaves this host out, and then site. If upgrade calls this host "
            "unhealthy, take it out with remove_node first."
        )


def record(host: Host, store: Datastore) -> Step:
    """The record follows a new minor version at once, since new members and snapshots take their etcd from it."""
    view = store.view()
    try:
        running = min((host.etcd.version_at(each.ip) for each in view.server_list.etcd), key=version_key)
    except (UnreachableError, NotYetError):
        return

    def moved(found: Record) -> Record:
        is_behind = _is_older(found.versions.etcd, [running])
        return found.changed(versions=replace(found.versions, etcd=running)) if is_behind else found

    if moved(view.record) != view.record:
        yield change("record", f"etcd {running}", store.update, moved)
