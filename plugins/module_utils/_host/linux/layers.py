"""Finds unpacked layers whose files are cut short, and has containerd unpack them again.

containerd records a layer as unpacked before its files are on the disk. After a power cut they are empty, and neither
another import nor a pull unpacks a layer whose snapshot is still there.
"""

from __future__ import annotations

import calendar
import contextlib
import hashlib
import json
import os
import stat
import tarfile
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..._core import awaited
from ..._core.components import units
from ..._core.errors import KeelError, UnreachableError
from ..clock import Clock
from . import commands, cri, ctr, runtime
from .disk import Disk
from .systemd import Systemd

_SAMPLES = 3
# The kernel writes a file out within about half a minute, and unpacking a large image takes a few minutes.
_UNSYNCED_SECONDS = 600
_REMOVAL_SECONDS = 30
_KUBELET_WAITS_SECONDS = 600
_OURS = "kubekeel-"
_KEEPS_SNAPSHOTS = "containerd.io/gc.ref.snapshot.overlayfs"


@dataclass(frozen=True)
class Layer:
    # The next three fields are digests.
    image: str
    config: str
    archive: str
    # This snapshot holds the layer, above the earlier ones.
    snapshot: str
    depth: int


def _layers(image: str, digest: str, root: str) -> Iterator[Layer]:
    """A snapshot is named by the chain id of the OCI image specification."""

    def document(name: str) -> dict[str, Any]:
        # Other platforms' documents are absent, and a damaged one must not stop other images from being mended.
        with contextlib.suppress(ValueError, OSError):
            return dict(json.loads(ctr.blob(root, name).read_bytes()))
        return {}

    manifest, chain = document(digest), ""
    for each in manifest.get("manifests", ()):
        yield from _layers(image, each["digest"], root)
    config = manifest.get("config", {}).get("digest", "")
    unpacked = document(config).get("rootfs", {}).get("diff_ids") or ()
    for depth, (archive, content) in enumerate(zip(manifest.get("layers", ()), unpacked), 1):
        chain = f"sha256:{hashlib.sha256(f'{chain} {content}'.encode()).hexdigest()}" if chain else content
        yield Layer(image, config, archive["digest"], chain, depth)


@awaited.during("checking an image layer")
def _sizes(archive: Path) -> dict[str, int]:
    """An archive that is gone, or that tarfile cannot read, has no files to compare.

    It reads zstd only from Python 3.14 on, and then ends with EOFError at a second frame, as in zstd:chunked.
    """
    with (
        contextlib.suppress(tarfile.TarError, EOFError, FileNotFoundError),
        tarfile.open(archive, mode="r|*", bufsize=1 << 18) as members,
    ):
        # Of two entries with one name, the later one is unpacked.
        return {str(Path(each.name.lstrip("/"))): each.size if each.isreg() else 0 for each in members}
    return {}


def _folder(layer: Layer, key: str) -> Path | None:
    """A snapshotter that does not keep each layer in a directory of its own gives None.

    A view would do, but one that the garbage collector takes first stays listed as a child of its parent for good.
    """
    done = commands.attempt(*ctr.command("snapshots", "prepare", "--mounts", key, layer.snapshot))
    commands.attempt(*ctr.command("snapshots", "remove", key))
    if done.returncode:
        return None
    mount = {name.lower(): value for name, value in json.loads(done.stdout)[0].items()}
    options = dict(each.partition("=")[::2] for each in mount["options"])
    folders = options["lowerdir"].split(":") if "lowerdir" in options else []
    return Path(folders[0]).resolve() if len(folders) == layer.depth else None


def compared(folder: Path, sizes: dict[str, int]) -> dict[str, int] | None:
    """Returns the sizes of the largest few files by their paths, or None if any file is cut short."""
    found = {}
    for name, size in sizes.items():
        with contextlib.suppress(OSError):
            path = folder / name
            info = path.lstat()
            # An image's link may lead anywhere on the host.
            if size and stat.S_ISREG(info.st_mode) and path.resolve() == path:
                if info.st_size < size:
                    return None
                found[str(path)] = size
    return dict(sorted(found.items(), key=lambda each: -each[1])[:_SAMPLES])


def _parents() -> dict[str, str]:
    """Lists every snapshot. Columns are cut at their headings, since a key may hold a space."""
    head, *lines = ctr.run("snapshots", "list").splitlines()
    parent, kind = head.index("PARENT"), head.index("KIND")
    return {line[:parent].strip(): line[parent:kind].strip() for line in lines}


def _with_all_above(snapshot: str, parents: dict[str, str]) -> list[str]:
    """containerd removes no snapshot that has a child, so children come first."""
    children = (key for key, parent in parents.items() if parent == snapshot)
    return [*(each for key in children for each in _with_all_above(key, parents)), snapshot]


@contextlib.contextmanager
def _without_kubelet() -> Iterator[None]:
    """Kubelet replaces a container within a second, on the same layer. A timer starts it if this process is killed."""
    kubelet, timer = units.service(units.KUBELET), f"{_OURS}resume-kubelet-{os.getpid()}"
    running = [unit for unit, status in Systemd().statuses([kubelet]).items() if status.active]
    if running:
        commands.run(
            "systemd-run", f"--unit={timer}", f"--on-active={_KUBELET_WAITS_SECONDS}", "systemctl", "start", kubelet
        )
    try:
        Systemd().act("stop", running)
        yield
    finally:
        Systemd().act("start", running)
        Systemd().act("stop", [f"{timer}.timer"])


def _remove_containers(keys: Collection[str]) -> None:
    """A container's snapshot has its id."""
    sandboxes = ctr.names("containers", f"{ctr.CRI_KIND}==sandbox")
    for key in (each for each in ctr.names("containers") if each in keys):
        (cri.remove_sandbox if key in sandboxes else cri.remove_container)(key)
    if staying := set(keys) & set(ctr.names("containers")):
        raise UnreachableError(f"containerd does not remove the container {min(staying)}, which uses it")


def _made_at(snapshot: str) -> float:
    with contextlib.suppress(KeelError):
        made = json.loads(ctr.run("snapshots", "info", snapshot))["Created"]
        return calendar.timegm(time.strptime(made[:19], "%Y-%m-%dT%H:%M:%S"))
    # Kubelet may collect an image at any time.
    return 0


def has_archive_from(before: float) -> bool:
    for path in ctr.blob(runtime.root(Disk()), "sha256").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            if path.stat().st_mtime < before:
                return True
    return False


class Layers:
    def __init__(self, user: str) -> None:
        """`user` keeps two processes' snapshots apart, and lets each remove the one that it left when killed."""
        self._key = _OURS + user
        commands.attempt(*ctr.command("snapshots", "remove", self._key))
        self._root, self._names, present = runtime.root(Disk()), ctr.images(), _parents()
        found = (layer for image in set(self._names.values()) for layer in _layers(image, image, self._root))
        self._all = sorted((each for each in found if each.snapshot in present), key=lambda each: each.depth)
        self._samples: dict[str, dict[str, int]] = {}
        self.mended: set[str] = set()

    def of_image(self, digest: str) -> list[Layer]:
        return [each for each in self._all if each.image == digest]

    def last_before(self, moment: float) -> list[Layer]:
        times = {snapshot: _made_at(snapshot) for snapshot in {each.snapshot for each in self._all}}
        last = max((each for each in times.values() if each < moment), default=0)
        return [each for each in self._all if last - _UNSYNCED_SECONDS < times[each.snapshot] <= last]

    def _above(self, layer: Layer) -> list[str]:
        """Returns the snapshots that must go with the layer's, and refuses if one of them could not be made again."""
        keys, pods = _with_all_above(layer.snapshot, _parents()), ctr.names("containers", ctr.CRI_KIND)
        held = set(ctr.names("content"))
        without_archive = {each.snapshot for each in self._all if each.archive not in held}
        for key in keys:
            # A pull that was cut off leaves the snapshots `extract-*`, and layers that no image has yet.
            if key in without_archive or not (key in pods or key.startswith(("sha256:", "extract-", _OURS))):
                raise KeelError(
                    f"the snapshot {key} needs it, and is neither a pod's nor a layer whose archive is here"
                )
        return keys

    def _remove(self, layer: Layer) -> None:
        """Removal by name fails on a child that is long gone, and garbage collection spares what a pull has leased."""
        keys = self._above(layer)
        _remove_containers(keys)
        for key in keys:
            commands.attempt(*ctr.command("snapshots", "remove", key))
        for config in {each.config for each in self._all if each.snapshot == layer.snapshot}:
            ctr.run("content", "label", config, f"{_KEEPS_SNAPSHOTS}=")
        # The end of a lease is ctr's way to collect garbage and wait for that.
        commands.attempt(*ctr.command("leases", "create", "--id", self._key))
        ctr.run("leases", "delete", "--sync", self._key)
        if layer.snapshot in _parents():
            raise UnreachableError(f"containerd keeps the snapshot {layer.snapshot}")

    def _unpack_again(self, layer: Layer) -> None:
        images = {each.image for each in self._all if each.snapshot == layer.snapshot}
        # This refuses before kubelet is stopped for nothing.
        self._above(layer)
        try:
            with _without_kubelet():
                # A container that was being made when kubelet stopped may still appear.
                Clock().retry(lambda: self._remove(layer), UnreachableError, _REMOVAL_SECONDS, pause=1)
        finally:
            # This also puts the labels back that keep the images' snapshots.
            for image in images:
                ctr.run("snapshots", "unpack", image)
        self.mended |= {name for name, image in self._names.items() if image in images}

    def mend(self, layers: list[Layer]) -> None:
        """The containers on a damaged layer end, and kubelet starts them again. One failure stops no other layer."""
        problems, checked = [], {each.snapshot: each for each in sorted(layers, key=lambda each: each.depth)}
        for layer in checked.values():
            sizes, folder = _sizes(ctr.blob(self._root, layer.archive)), _folder(layer, self._key)
            if folder and compared(folder, sizes) is None:
                try:
                    self._unpack_again(layer)
                except (KeelError, OSError) as error:
                    name = min(name for name, image in self._names.items() if image == layer.image)
                    problems.append(f"{name} has a damaged layer, which cannot be unpacked again: {error}.")
                folder = _folder(layer, self._key)
            self._samples[layer.snapshot] = (folder and compared(folder, sizes)) or {}
        if problems:
            raise KeelError(f"{' '.join(problems)} Remove that with ctr or, if it is a pod's, reboot. Then run site.")

    def samples(self, digest: str) -> dict[str, int]:
        """Returns the sizes of a few of a mended image's files, by which later damage shows at little cost."""
        return {path: size for each in self.of_image(digest) for path, size in self._samples[each.snapshot].items()}
