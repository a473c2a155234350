"""What a node has put on its host's disks, by name, so that deleting it takes nothing else along."""

from __future__ import annotations

from pathlib import Path

from ..._core import layout
from ..._core.errors import KeelError
from ..._host.linux import files, mounts, runtime
from ..._host.linux.disk import Disk
from ..._host.store import aside, snapshots
from .salvage import Salvaged

# Directories with the patterns of their entries. Each comes before the one that holds it.
Places = dict[str, tuple[str, ...]]

_UNFINISHED = ".*.new"
STAGED_RESTORE = ("marker.json", "*.db", "token", "scratch", "client:0", "peer:0", _UNFINISHED)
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


def of_pods(disk: Disk) -> Places:
    return {
        # By UID. That of a static pod is a hash.
        f"{layout.KUBELET_DATA}/pods": ("*-*-*-*-*", "[0-9a-f]" * 32),
        layout.KUBELET_DATA: _KUBELET,
        **dict.fromkeys((layout.CONTAINERD_DATA, runtime.root(disk)), ("io.containerd.*", "tmpmounts")),
        layout.CONTAINERD_STATE: ("*",),
        layout.POD_LOGS: ("*_*_*",),
        layout.CONTAINER_LOGS: ("*_*_*.log",),
    }


def of_node(found: Salvaged | None) -> Places:
    """A blank host has no cluster to confirm, so whatever could bring one back stays there."""
    node_state = found.node_state if found else None
    return {
        layout.ETCD_DATA: ("member", "unpacked", _UNFINISHED) if found else (),
        layout.SNAPSHOTS: snapshots.patterns(node_state.trust, node_state.node.name) if node_state else (),
        layout.ASIDE: aside.NAMES if found else (),
        layout.RESTORE: STAGED_RESTORE,
        **({layout.ADOPTION: ("*",)} if found else {}),
        # Until its identity goes, an interrupted reset still knows what the host was.
        layout.DATA: (*_STATE, _UNFINISHED, "node.json"),
        f"{layout.CONFIG}/sets": ("[0-9]*",),
        layout.CONFIG: ("current", "last-good", "join.yaml", _UNFINISHED),
    }


def _entries(disk: Disk, places: Places) -> list[Path]:
    return [path for folder, patterns in places.items() for path in files.matching(disk, folder, patterns)]


def in_use(disk: Disk, places: Places) -> list[str]:
    """The outermost directories that hold anything to delete."""
    entries = _entries(disk, places)
    outermost = [folder for folder in places if str(Path(folder).parent) not in places]
    return [folder for folder in outermost if any(entry.is_relative_to(folder) for entry in entries)]


def unmount_pods(disk: Disk) -> None:
    """Only the mounts in what is to be deleted: another may be a disk of the operator's."""
    namespaces = files.matching(disk, layout.NETWORK_NAMESPACES, ("cni-*",))
    entries = [*_entries(disk, of_pods(disk)), *namespaces]
    for point in reversed(mounts.within(disk, *entries)):
        disk.unmount(point)
    if left := mounts.within(disk, *entries):
        raise KeelError(f"{left[0]} is still mounted, so no data was deleted. Unmount it, and run again.")
    files.remove(disk, *namespaces)


def delete(disk: Disk, places: Places) -> list[str]:
    """Returns what is left in those directories."""
    for folder, patterns in places.items():
        files.clear(disk, folder, patterns)
    left = _entries(disk, dict.fromkeys(places, ("*",)))
    return [str(path) for path in left if str(path) not in places and path.name != "lost+found"]
