"""Find the snapshot that is meant, and get it onto this host in plain form."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from ..._core import layout
from ..._core.backups import latest, names
from ..._core.backups.latest import Owner
from ..._core.backups.names import Snapshot
from ..._core.errors import KeelError
from ..._core.model import settings
from ..._core.model.record import Record
from ..._core.model.settings import NodeSettings, Versions
from ..._core.rules import restoring
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote import s3
from ..._host.store import node_files, snapshot_contents, snapshots
from ..._host.store.node_files import NodeState
from ..._host.store.snapshot_contents import Contents
from . import copies
from .request import LackingError, Source

# etcd sets this much aside for its logs.
LOGS = 256 << 20


@dataclass(frozen=True)
class Opened:
    snapshot: Snapshot
    # This is the plain file.
    path: Path
    contents: Contents

    @property
    def record(self) -> Record:
        return self.contents.record


def _server(host: Host) -> NodeState | None:
    """A host whose state is damaged can still open a snapshot with what the controller has sent."""
    with contextlib.suppress(KeelError):
        node_state = node_files.require_server(host)
        return node_state if node_state.config and node_state.trust else None
    return None


def node_settings(host: Host, source: Source) -> NodeSettings:
    server = _server(host)
    return settings.overlay(server.config.settings if server else NodeSettings(), source.settings)


def storage(host: Host, source: Source) -> s3.Storage:
    server = _server(host)
    if server is not None and not source.s3_keys.secret:
        return copies.storage(host, server)
    return host.s3.storage(settings.overlay(NodeSettings(), source.settings), source.s3_keys)


def in_s3(host: Host, source: Source) -> list[Snapshot]:
    has_store = "s3_url" in source.settings or (not source.s3_keys.secret and node_settings(host, source).s3_url)
    return storage(host, source).listed() if has_store else []


def every_token(host: Host, source: Source) -> tuple[str, ...]:
    node_state = node_files.load(host)
    return tuple(
        dict.fromkeys((*source.named_tokens, *source.other_tokens, *(node_state.tokens if node_state else ())))
    )


def tokens_for(host: Host, source: Source) -> tuple[str, ...]:
    if found := source.named_tokens or every_token(host, source):
        return found
    raise KeelError("A snapshot opens only with the server token. Set keel_token to the content of CLUSTER_NAME.token.")


def _latest(host: Host, source: Source, *, prefers_s3: bool) -> Snapshot:
    owner, server, local = source.owner, _server(host), snapshots.listed(host.disk)
    if server is not None and not owner.cluster_id:
        owner = Owner(server.trust.cluster_id, server.trust.line)
    try:
        remote = in_s3(host, source)
    except KeelError as error:
        here = latest.of_line(local, owner.cluster_id, owner.line)[:1]
        advice = "".join(f" Or set keel_snapshot to the newest on the hosts, {each.place}." for each in here)
        raise type(error)(f"It cannot be told which snapshot is the latest. {error}{advice}") from None
    return latest.choose([*remote, *local] if prefers_s3 else [*local, *remote], owner)


def locate(host: Host, source: Source, *, prefers_s3: bool = False) -> Snapshot:
    """It writes nothing."""
    place = source.snapshot
    if source.upload:
        return names.read(place, source.modified, host.disk.info(source.upload).size)
    if place == restoring.LATEST:
        return _latest(host, source, prefers_s3=prefers_s3)
    if place.startswith("s3://"):
        return names.read(place, size=storage(host, source).size_of(place))
    for each in (each for each in snapshots.listed(host.disk) if each.place == restoring.path_on_server(place)):
        return each
    raise KeelError(
        f"{place} is no file on the controller, and no snapshot of this host. "
        "snapshot -e keel_snapshot_action=list shows those that there are."
    )


def check_room(host: Host, needs: dict[str, int]) -> None:
    """`needs` maps directories to bytes. They may be on one disk, or each on its own."""
    disk = host.disk
    devices = {path: disk.info(files.directory(disk, path)).device for path in needs}
    for path, device in devices.items():
        needed, free = LOGS + sum(needs[each] for each in needs if devices[each] == device), disk.free_bytes(path)
        if free < needed:
            raise KeelError(f"This needs {needed >> 20} MiB in {path}, and {free >> 20} MiB are free. Make room.")


def examine(host: Host, source: Source, snapshot: Snapshot) -> Contents:
    """Reads a file on this host in place."""
    path = Path(source.upload or snapshot.place)
    return snapshot_contents.examine(host.disk, path, snapshot.place, tokens_for(host, source), host.etcd.keys_in)


def fetch(host: Host, source: Source, snapshot: Snapshot, folder: Path) -> Opened:
    """The caller deletes `folder`'s download.db and snapshot.db, also after a failure."""
    disk, tokens = host.disk, tokens_for(host, source)
    path = folder / "download.db" if snapshot.is_in_s3 else Path(source.upload or snapshot.place)
    if snapshot.is_in_s3:
        storage(host, source).download(snapshot.place, path)
    if snapshots.is_sealed(disk, path):
        with disk.open(folder / "snapshot.db", "w+b") as target:
            contents = snapshot_contents.examine(disk, path, snapshot.place, tokens, host.etcd.keys_in, target)
        disk.remove_file(folder / "download.db")
        path = folder / "snapshot.db"
    else:
        contents = snapshot_contents.examine(disk, path, snapshot.place, tokens, host.etcd.keys_in)
    return Opened(snapshot_contents.dated(snapshot, contents), path, contents)


def require_programs(host: Host, versions: Versions) -> None:
    """A name of an earlier release tells no versions."""
    programs = (
        layout.program("etcd", versions.etcd, "etcdutl"),
        layout.program("kubernetes", versions.kubernetes, "kube-apiserver"),
    )
    if versions.etcd and not all(map(host.disk.exists, programs)):
        raise LackingError(versions)
