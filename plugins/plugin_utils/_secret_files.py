from __future__ import annotations

import itertools
import shutil
from pathlib import Path

from ..module_utils._core.errors import KeelError
from ..module_utils._host.linux import files
from ..module_utils._host.linux.disk import Disk


def path_of(destination: str) -> Path:
    return Path(destination).expanduser().resolve()


def read_bytes(path: Path) -> bytes:
    """A missing file reads as empty."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise KeelError(f"{path} cannot be read on the controller ({error.strerror}). Name another file.") from None


def read(path: Path) -> str:
    return read_bytes(path).decode(errors="replace")


def backup_path(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
    return next(name for name in names if not name.exists())


def write(path: Path, text: str, *, keep_old: bool) -> Path | None:
    """Returns where the file's earlier content was kept."""
    kept = backup_path(path) if keep_old and read(path) else None
    try:
        files.directory(Disk(), path.parent)
        if kept is not None:
            # The file need not be text.
            with files.replacing(Disk(), kept, 0o600) as written:
                Disk().create(written, "")
                shutil.copyfile(path, written)
        files.write(Disk(), path, text)
    except OSError as error:
        raise KeelError(f"{path} cannot be written on the controller ({error.strerror}). Name another file.") from None
    return kept
