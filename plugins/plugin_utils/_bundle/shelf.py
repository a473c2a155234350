"""The bundle's directory. A file gets its final name only when it is whole, and after its checksum."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ...module_utils._core.errors import KeelError
from ...module_utils._host.linux import files
from ...module_utils._host.linux.disk import Disk
from .. import _artifacts

_FOLDERS = ("kubernetes", "etcd", "containerd", "runc", "crictl", "helm", "charts", "images")
_UNFINISHED = ".unfinished"
_DISK = Disk()


def _absence(path: Path) -> Path:
    return path.with_name(f"{path.name}.absent")


class Shelf:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._asked: set[Path] = set()

    def refuse_foreign(self) -> None:
        """The whole directory is carried into the air gap, and `site` sends every archive in it to the nodes."""
        if self.root.exists() and not self.root.is_dir():
            raise KeelError.unchanged(f"keel_bundle_dest {self.root} is a file.", "Name a directory.")
        others = sorted({path.name for path in self.root.glob("[!.]*")} - {*_FOLDERS, "lost+found"})
        if others and not any(self.root.glob("kubernetes/v*/*/kube*")):
            raise KeelError.unchanged(
                f"keel_bundle_dest {self.root} is no bundle, and holds other things, such as {others[0]}.",
                f"Name a new directory, such as {self.root / 'kubekeel-bundle'}.",
            )

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps a second run out, and clears what an interrupted one has left."""
        with contextlib.ExitStack() as stack:
            descriptor = os.open(files.directory(_DISK, self.root, 0o755), os.O_RDONLY)
            stack.callback(os.close, descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise KeelError.unchanged(f"Another run is filling {self.root}.", "Wait for it to end.") from None
            files.remove(_DISK, self.root / _UNFINISHED)
            stack.callback(files.remove, _DISK, self.root / _UNFINISHED)
            yield

    @contextlib.contextmanager
    def bench(self) -> Iterator[Path]:
        """Yields an empty folder on the bundle's own disk, from which `keep` takes files."""
        with tempfile.TemporaryDirectory(dir=files.directory(_DISK, self.root / _UNFINISHED)) as folder:
            yield Path(folder)

    def holds(self, path: Path) -> bool:
        """A damaged file does not count. One without a checksum is the operator's own, and does."""
        self._asked.add(path)
        try:
            return path.is_file() and bool(_artifacts.checksum(path))
        except KeelError:
            return False

    def keep(self, written: Path, path: Path, mode: int = 0o644) -> None:
        line = f"{files.sha256(_DISK, written)}  {path.name}\n"
        files.write(_DISK, _artifacts.checksum_file(path), line, 0o644)
        files.commit(_DISK, written, path, mode)

    def is_absent(self, path: Path) -> bool:
        return _absence(path).exists()

    def note_absent(self, path: Path) -> None:
        """The note spares later runs the question."""
        files.write(_DISK, _absence(path), "The source does not have it. Delete this file to ask again.\n", 0o644)

    def unverified(self) -> list[Path]:
        return sorted(path for path in self._asked if path.is_file() and not _artifacts.checksum_file(path).exists())

    def unneeded(self) -> list[Path]:
        kept = (path.with_suffix("") for folder in _FOLDERS for path in (self.root / folder).rglob("[!.]*.sha256"))
        return sorted(path for path in kept if path not in self._asked)

    def size(self) -> int:
        return sum(path.stat().st_size for name in _FOLDERS for path in (self.root / name).rglob("*") if path.is_file())

    def room(self) -> int:
        return shutil.disk_usage(next(each for each in (self.root, *self.root.parents) if os.path.exists(each))).free
