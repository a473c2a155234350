"""Finds CNI, containerd and kubelet files that a power cut has emptied, which keeps pods from starting.

Each program starts afresh without such a file, and fails on one that is empty. No pod's volume is looked into.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from ..._core import layout
from . import files
from .disk import Disk

_CNI_DATA = "/var/lib/cni"
# The CNI library, host-local, flannel and Multus keep these for each pod.
_OF_CNI = ("results/*", "networks/*/*", "flannel/*", "multus/*", "multus/results/*")
CNI_CONFIGS = ("*.conf", "*.conflist", "*.json")
_OF_KUBELET = (
    *("*_state", "device-plugins/kubelet_internal_checkpoint", "image_manager/*/*", "pods/*/userns"),
    *("pods/*/volumes/kubernetes.io~csi/*/vol_data.json", "plugins/kubernetes.io/csi/*/*/vol_data.json"),
)
_METADATA, _OVERLAYS = "io.containerd.metadata.v1.bolt", "io.containerd.snapshotter.v1.overlayfs"
# Each of these folders is useless without the others.
STORE = (_OVERLAYS, "io.containerd.content.v1.content", "io.containerd.grpc.v1.cri", _METADATA)
_FIRST_PAGES = 8192


def _is_blank(text: str) -> bool:
    """Some file systems keep a lost file's length, and fill it with zeros."""
    return not text.strip("\0")


def _is_cut_short(text: str) -> bool:
    if text.startswith("{"):
        try:
            json.loads(text)
        except ValueError:
            return True
    return _is_blank(text)


def _texts(disk: Disk, folder: str, patterns: tuple[str, ...]) -> Iterator[tuple[Path, str]]:
    for path in files.matching(disk, folder, patterns):
        if not disk.is_directory(path) and not disk.link_target(path):
            yield path, disk.read(path)


def of_cni(disk: Disk) -> list[Path]:
    """A configuration with a mistake in it is the operator's to correct, so only a blank one counts."""
    state = (path for path, text in _texts(disk, _CNI_DATA, _OF_CNI) if path.name != "lock" and _is_cut_short(text))
    return [*state, *(path for path, text in _texts(disk, layout.CNI_CONFIGS, CNI_CONFIGS) if _is_blank(text))]


def of_kubelet(disk: Disk) -> list[Path]:
    return [path for path, text in _texts(disk, layout.KUBELET_DATA, _OF_KUBELET) if _is_cut_short(text)]


def _is_blank_database(disk: Disk, path: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), disk.open(path, "rb") as stream:
        return not any(stream.read(_FIRST_PAGES))
    return False


def has_lost_a_database(disk: Disk, root: str) -> bool:
    """containerd would start with a new one, and then trip over the layers that the old one listed."""
    databases = (Path(root, _METADATA, "meta.db"), Path(root, _OVERLAYS, "metadata.db"))
    has_layers = bool(disk.glob(Path(root, _OVERLAYS, "snapshots"), "[0-9]*"))
    return has_layers and any(_is_blank_database(disk, each) for each in databases)
