"""Move a snapshot from a former server to one that stays. It is deleted only once its copy is verified."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from ..._core import formats, layout
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.record import TOKEN
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import node_files, snapshots
from ..._host.store.node_files import NodeState
from .. import on_node
from ..executor import Action, Report, Step, change
from ..node import salvage
from ..node.salvage import Salvaged

_BLOCK = 1 << 20


@dataclass(frozen=True)
class Offer:
    name: str
    sha256: str
    # Not every name tells the snapshot's time, so a copy keeps that of the file.
    modified: int
    cluster_id: str
    node_name: str


@dataclass(frozen=True)
class Transit:
    """A snapshot passes the controller sealed, under a key that only that run has."""

    # This is a folder to hand it over in, or the file that has arrived.
    path: str
    key: str = field(repr=False)


def movable(host: Host, found: Salvaged | None) -> list[Path]:
    """Lists the snapshots that must not go with the node. On an agent, an earlier cluster's are among them."""
    if found is None:
        return []
    disk, node, trust = host.disk, found.identity.node, found.node_state.trust if found.node_state else None
    patterns = snapshots.lasting(found.identity.cluster_id, trust.name if trust else "")
    if not node.is_server:
        patterns += ("*" if snapshots.is_own_directory(disk) else f"*_{node.name}_*",)
    disposable = files.matching(disk, layout.SNAPSHOTS, snapshots.disposable(disk, trust, node.name) if trust else ())
    wanted = set(files.matching(disk, layout.SNAPSHOTS, patterns)) - set(disposable)
    return sorted(wanted.intersection(snapshots.stored(disk)))


def _keep_token(host: Host, node_state: NodeState) -> Step:
    """Returns the token's file, if the operator may have no copy. The snapshots would otherwise never open."""
    # This needs libraries that a blank host lacks.
    from .. import fetching

    record = fetching.cached(node_state).record
    token = record.keys[TOKEN][-1]
    is_needed = token.generated
    with contextlib.suppress(UnreachableError), fetching.connected(host, node_state) as store:
        is_needed = store.is_token_unexported(record)
    if not is_needed:
        return []
    path = snapshots.token_path(record, node_state.node.name, token)
    if not host.disk.exists(path):
        yield change("save", f"the server token as {path}", files.write, host.disk, path, f"{token.secret}\n")
    return [path]


def listed(host: Host, *, are_staying: bool) -> Step:
    found = salvage.examine(host)
    paths = movable(host, found)
    if paths and are_staying and found and found.node_state and found.identity.node.is_server:
        paths += yield from _keep_token(host, found.node_state)
    yield Report({"snapshots": sorted({path.name for path in paths})})


def _path(name: str) -> Path:
    if Path(name).name != name or not name.endswith(snapshots.SUFFIXES):
        raise KeelError(f"{name!r} is not the name of a snapshot in {layout.SNAPSHOTS}. Give one that is listed.")
    return Path(layout.SNAPSHOTS, name)


def _hand_over(host: Host, path: Path, transit: Transit) -> Report:
    from ..._host.store import handover

    target = Path(transit.path, path.name)
    with host.disk.open(path, "rb") as stream, handover.sealing(host.disk, target, transit.key) as copy:
        while block := stream.read(_BLOCK):
            copy.write(block)
    return Report({"handover": str(target)})


def offer(host: Host, name: str, transit: Transit) -> Step:
    disk, path, found = host.disk, _path(name), salvage.examine(host)
    if found is None or path not in movable(host, found):
        raise KeelError(f"It has no snapshot {name} to move. Give one that is listed.")
    node_name = found.identity.node.name
    yield Action(lambda: disk.create(snapshots.leaving_mark(name, node_name), ""))
    if transit.path:
        yield Action(lambda: _hand_over(host, path, transit))
    made = Offer(name, files.sha256(disk, path), int(disk.info(path).modified), found.identity.cluster_id, node_name)
    yield Report({"offer": formats.plain(made)})


def _place(host: Host, offered: Offer, upload: Transit, path: Path) -> None:
    from ..._host.store import snapshot_contents

    disk = host.disk
    files.directory(disk, layout.SNAPSHOTS)
    with files.replacing(disk, path, 0o600, f"{path.parent} cannot take it") as written:
        disk.create(written, "")
        with (
            snapshot_contents.reading(disk, Path(upload.path), "The copy", [upload.key]) as (read, size),
            disk.open(written, "wb") as target,
        ):
            for offset in range(0, size, _BLOCK):
                target.write(read(offset, _BLOCK))
        if files.sha256(disk, written) != offered.sha256:
            raise KeelError("The copy arrived damaged. Run again.")
        disk.set_modified(written, offered.modified)


def _receive(host: Host, offered: Offer, upload: Transit) -> Step:
    disk, path = host.disk, _path(offered.name)
    if node_files.require_server(host).identity.cluster_id != offered.cluster_id:
        raise KeelError(f"It belongs to another cluster than {offered.node_name}. Name a server of that one.")
    if disk.exists(snapshots.leaving_mark(offered.name, offered.node_name)):
        # What looks like a copy here is the file itself.
        yield Report({"is_shared": True})
        return
    if not disk.exists(path):
        yield change("write", str(path), _place, host, offered, upload, path)
    elif files.sha256(disk, path) != offered.sha256:
        raise KeelError(f"It has another file of the name {path}. Rename one of the two, and run again.")
    yield Report({"sha256": offered.sha256})


def receive(host: Host, offered: Offer, upload: Transit) -> Step:
    return on_node.locked(host, _receive(host, offered, upload))


def release(host: Host, offered: Offer, received: str) -> Step:
    """`received` is the SHA-256 of the server's copy. Without it, this only withdraws the offer."""
    disk, path = host.disk, _path(offered.name)
    if received and disk.exists(path) and files.sha256(disk, path) == received:
        yield change("delete", str(path), disk.remove_file, path)
    yield Action(lambda: disk.remove_file(snapshots.leaving_mark(offered.name, offered.node_name)))
