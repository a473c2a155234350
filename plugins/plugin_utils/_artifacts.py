from __future__ import annotations

import fcntl
import hashlib
from collections.abc import Sequence
from pathlib import Path

from ansible import constants

from ..module_utils._core import layout
from ..module_utils._core.components.needs import Binary, way_around
from ..module_utils._core.errors import KeelError, refuse_all
from ..module_utils._host.linux import files
from ..module_utils._host.linux.disk import Disk

_SAMPLE = 1 << 20


def root(directory: str) -> Path:
    found = Path(directory).expanduser()
    if not found.is_dir():
        raise KeelError(f"keel_artifacts_dir {found} is not a directory on the controller. Correct it.")
    return found


def path_of(directory: Path, binary: Binary, architecture: str) -> Path:
    return directory / binary.product / f"v{binary.version}" / architecture / binary.name


def optional(directory: Path, binary: Binary, architecture: str) -> dict[str, Path]:
    path = path_of(directory, binary, architecture)
    return {binary.path: path} if path.is_file() else {}


def binaries(directory: Path, wanted: Sequence[Binary], architecture: str) -> dict[str, Path]:
    """Maps each binary's path on the node to its local file."""
    found = {each.path: path_of(directory, each, architecture) for each in wanted}
    missing = {each: str(found[each.path].relative_to(directory)) for each in wanted if not found[each.path].is_file()}
    if missing:
        way_out = f"Add them, or set the versions it has.{way_around(missing)}"
        refuse_all([f"keel_artifacts_dir {directory} lacks {', '.join(missing.values())}. {way_out}"])
    return found


def _mark(path: Path) -> str:
    """Tells versions of an archive apart without reading gigabytes on every run. Its index lies at one end."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        head = stream.read(_SAMPLE)
        stream.seek(max(size - _SAMPLE, 0))
        return hashlib.sha256(head + stream.read() + str(size).encode()).hexdigest()[:12]


def images(directory: Path, architecture: str) -> dict[str, Path]:
    folder = directory / "images" / architecture
    if lost := sorted(path.stem for path in folder.glob("[!.]*.tar.sha256") if not path.with_suffix("").exists()):
        raise KeelError(
            f"{folder} lacks {', '.join(lost)}, of which it has the checksum. "
            "Copy the whole bundle again, or delete the file .sha256 of an archive that you have deleted."
        )
    # macOS puts a hidden file beside each one that it copies to a foreign disk.
    archives = sorted(folder.glob("[!.]*.tar"))
    return {f"{layout.IMAGES}/{path.stem}-{_mark(path)}.tar": path for path in archives}


def _sha256(path: Path) -> str:
    """Each host has a process of its own, so the first leaves its result in Ansible's directory for this run."""
    info = path.stat()
    name = hashlib.sha256(f"{path.resolve()} {info.st_size} {info.st_mtime_ns}".encode()).hexdigest()
    with Path(constants.DEFAULT_LOCAL_TMP, f"kubekeel-{name}").open("a+") as known:
        fcntl.flock(known, fcntl.LOCK_EX)
        known.seek(0)
        if not (digest := known.read()):
            known.write(digest := files.sha256(Disk(), path))
    return digest


def checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def checksum(path: Path) -> str:
    """Also checks the file against a NAME.sha256 beside it."""
    found, published = _sha256(path), checksum_file(path)
    if published.exists() and published.read_text(errors="replace").lower().split()[:1] != [found]:
        raise KeelError(
            f"{path} is cut short or altered: its checksum is not the one in {published.name}. Fetch it again."
        )
    return found
