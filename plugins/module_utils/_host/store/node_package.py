from __future__ import annotations

import contextlib
import hashlib
import io
import zipfile

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model.following import Following
from ..linux import files
from ..linux.disk import Disk
from . import bytecode, programs


def path_of(digest: str) -> str:
    return f"{layout.PACKAGES}/{digest[:16]}.pyz"


def as_shipped(disk: Disk, path: str) -> bytes:
    """Returns nothing if the file is missing or damaged."""
    with contextlib.suppress(OSError, KeyError, zipfile.BadZipFile), disk.open(path, "rb") as stream:
        return zipfile.ZipFile(stream).read(bytecode.SHIPPED)
    return b""


def digest_of(disk: Disk, path: str) -> str:
    content = as_shipped(disk, path)
    return hashlib.sha256(content).hexdigest() if content else ""


def install(disk: Disk, content: bytes) -> str:
    """Returns the package's path. Nothing runs it yet."""
    path, package = path_of(hashlib.sha256(content).hexdigest()), io.BytesIO(content)
    try:
        bytecode.add(package, path)
    except (SyntaxError, ValueError, zipfile.BadZipFile) as error:
        raise KeelError(f"This host's Python cannot compile it: {error}") from None
    with files.replacing(disk, path, 0o755) as written, disk.open(written, "wb") as stream:
        stream.write(package.getvalue())
    programs.note(disk, [path])
    return path


def note(disk: Disk) -> Following:
    """A note that is missing or damaged reads as that of a node which a playbook has just set up."""
    with contextlib.suppress(KeelError):
        return formats.loads(Following, disk.read(layout.FOLLOWING), layout.FOLLOWING)
    return Following()


def save_note(disk: Disk, following: Following) -> None:
    if following != note(disk):
        files.write(disk, layout.FOLLOWING, formats.dumps(following))
