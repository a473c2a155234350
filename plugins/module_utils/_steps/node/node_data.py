"""Name what a node has put on its host's disks, so that deleting it takes nothing else along."""

from __future__ import annotations

import glob
from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError
from ..._host.host import Host
from ..._host.linux import files, mounts
from ..._host.linux.disk import Disk
from ..._host.store import aside, snapshots
from .. import hooks
from .salvage import Salvaged

# Each directory maps to the patterns of its entries, and comes before the directory that holds it.
Places = dict[str, tuple[str, ...]]

_UNFINISHED = ".*.new"
ETCD = ("member", "unpacked", _UNFINISHED)
# The UID of a static pod is a hash.
_POD_UIDS = ("*-*-*-*-*", "[0-9a-f]" * 32)
STAGED_RESTORE = ("marker.json", "*.db", "token", "scratch", "api", "client:0", "peer:0", _UNFINISHED)
DRILL = ("download.db", "snapshot.db", "scratch", "api", "client:0", "peer:0")
_STATE = ("claim.json", "etcd.env", "images.json", "*-images.json", "image-samples.json", "password", "survivor.db")
_KUBELET = (
    "*_state",
    "checkpoints",
    "device-plugins",
    "image_manager",
    "pki",
    "plugins",
    "plugins_registry",
    "pod-resources",
)


def joined_at(disk: Disk) -> float:
    """Every release writes the password before it starts a service. Without it, a later time keeps more."""
    written = [disk.info(path).modified for path in (layout.PASSWORD, layout.IDENTITY) if disk.exists(path)]
    return min(written, default=float("inf"))


def _of_kubelet(disk: Disk, since: float) -> Places:
    """An earlier kubelet has used the same names, so only their time tells its files from the node's."""

    def is_older(path: Path) -> bool:
        return disk.exists(path) and disk.info(path).modified < since

    places: Places = {}
    whole = []
    for entry in files.matching(disk, layout.KUBELET_DATA, _KUBELET):
        inside = disk.glob(entry, "*")
        if any(map(is_older, inside)):
            places[str(entry)] = tuple(glob.escape(path.name) for path in inside if not is_older(path))
        elif disk.is_directory(entry) or not is_older(entry):
            whole.append(glob.escape(entry.name))
    return {**places, layout.KUBELET_DATA: tuple(whole)}


def of_pods(disk: Disk, since: float) -> Places:
    """Leaves out containerd's data, and what kubelet's directory held before the time `since`."""
    return {
        f"{layout.KUBELET_DATA}/pods": _POD_UIDS,
        **_of_kubelet(disk, since),
        layout.POD_LOGS: tuple(f"*_*_{uid}" for uid in _POD_UIDS),
        layout.CONTAINER_LOGS: (f"*_*_*-{'[0-9a-f]' * 64}.log",),
    }


def of_node(found: Salvaged | None) -> Places:
    """A blank host has no cluster to confirm, so whatever could bring one back stays there."""
    return {
        layout.ETCD_DATA: ETCD if found else (),
        layout.SNAPSHOTS: (),
        layout.ASIDE: (*aside.NAMES, _UNFINISHED) if found else (),
        layout.RESTORE: STAGED_RESTORE,
        layout.DRILL: DRILL,
        **dict.fromkeys(hooks.FOLDERS if found else (), ("*",)),
        # Until its identity goes, an interrupted reset still knows what the host was.
        layout.DATA: (
            *_STATE,
            "following.json",
            "pod-*.json",
            "snapshot-*.json",
            "issued-*.json",
            _UNFINISHED,
            "node.json",
        ),
        f"{layout.CONFIG}/sets": ("[0-9]*",),
        layout.CONFIG: ("current", "last-good", "join.yaml", _UNFINISHED),
    }


def with_snapshots(disk: Disk, found: Salvaged | None) -> Places:
    places, node_state = of_node(found), found.node_state if found else None
    if node_state is not None:
        places[layout.SNAPSHOTS] = snapshots.disposable(disk, node_state.trust, node_state.node.name)
    return places


def key_files(host: Host) -> list[Path]:
    return [path for each in hooks.KEY_FILES for path in each(host)]


def entries(disk: Disk, places: Places) -> list[Path]:
    return [path for folder, patterns in places.items() for path in files.matching(disk, folder, patterns)]


def in_use(disk: Disk, places: Places) -> list[str]:
    found = entries(disk, places)
    outermost = [folder for folder in places if str(Path(folder).parent) not in places]
    return [folder for folder in outermost if any(entry.is_relative_to(folder) for entry in found)]


def unmount_pods(disk: Disk, places: Places) -> None:
    """Unmounts only within what is to be deleted, since another mount may be the operator's disk."""
    namespaces = files.matching(disk, layout.NETWORK_NAMESPACES, ("cni-*",))
    doomed = [*entries(disk, places), *namespaces]
    for point in reversed(mounts.within(disk, *doomed)):
        disk.unmount(point)
    if left := mounts.within(disk, *doomed):
        raise KeelError(f"{left[0]} is still mounted, so no data was deleted. Unmount it, and run again.")
    files.remove(disk, *namespaces)


def delete(disk: Disk, places: Places) -> list[str]:
    """Returns what is left in those directories."""
    for folder, patterns in places.items():
        files.clear(disk, folder, patterns)
    left = entries(disk, dict.fromkeys(places, ("*",)))
    return [str(path) for path in left if str(path) not in places and path.name != "lost+found"]
