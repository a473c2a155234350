"""Delete the cluster's keys from an agent whose host was a server, whenever and however it ceased to be one."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model import state
from ..._core.rules import sources
from ..._host.host import Host
from ..._host.linux import files
from ..._host.linux.disk import Disk
from ..._host.store import aside, node_files, revisions, snapshots
from ..._host.store.node_files import NodeState
from .. import fetching, hooks
from ..executor import Report, Step, change
from . import node_data

_UNFINISHED = ".*.new"


def _is_an_agents(disk: Disk, revision: Path) -> bool:
    """A copy that was cut short names no node, and may hold keys."""
    with contextlib.suppress(KeelError):
        return not formats.loads(state.Peer, disk.read(revision / state.PEER_FILE), state.PEER_FILE).is_server
    return False


def _is_harmless(disk: Disk, entry: Path) -> bool:
    is_identity = aside.kind_and_time(entry)[0] == Path(layout.IDENTITY).name
    return is_identity or _is_an_agents(disk, entry) or any(each(disk, entry) for each in hooks.HARMLESS_ASIDE)


def _remains(host: Host, node_state: NodeState) -> Iterator[Path]:
    disk, current = host.disk, Path(revisions.name(host)).name
    places = {
        layout.ETCD_DATA: node_data.ETCD,
        layout.DATA: (Path(layout.ETCD_START).name, "survivor.db", "snapshot-*.json"),
        layout.DRILL: node_data.DRILL,
        layout.SNAPSHOTS: snapshots.disposable(disk, node_state.trust, node_state.node.name),
        layout.ASIDE: (_UNFINISHED,),
        # A restore that is under way is about to make this host a server.
        layout.RESTORE: () if node_files.restore_marker(host) else node_data.STAGED_RESTORE,
    }
    yield from node_data.entries(disk, places)
    yield from (path for path in files.matching(disk, layout.ASIDE, aside.NAMES) if not _is_harmless(disk, path))
    earlier = (path for path in disk.glob(f"{layout.CONFIG}/sets", "[0-9]*") if path.name != current)
    yield from (path for path in earlier if not _is_an_agents(disk, path))
    yield from node_data.key_files(host)


def _delete(disk: Disk, path: Path) -> None:
    if path.parent == Path(layout.ASIDE) and not path.match(_UNFINISHED):
        # It loses its name first, or an interruption could leave a part that looks harmless and is not.
        nameless = files.beside(disk, path)
        disk.rename(path, nameless)
        path = nameless
    files.remove(disk, path)


def delete(host: Host, urls: Sequence[str] = ()) -> Step:
    """The agent must be up to date. Manual snapshots stay until `snapshot_moves` has taken them to a server."""
    node_state = node_files.require(host)
    if node_state.node.is_server or revisions.is_unverified(host) or not (found := list(_remains(host, node_state))):
        return
    if fetching.fetch(host, node_state, urls).source == sources.DISK:
        yield Report(
            warnings=[
                f"{node_state.node.name} still holds what it had as a server. No server answers, so that may be the "
                "last copy of the cluster. Run site when one does."
            ]
        )
        return
    for path in found:
        yield change("delete", str(path), _delete, host.disk, path)
