"""An image's unpacked layers, compared with the archives that they came from.

containerd records a layer as unpacked before its files are on the disk. After a power cut they are empty, and neither
another import nor a pull unpacks them again.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_SAMPLES = 3


class Blobs:
    """containerd's content store, whose files it does sync."""

    def __init__(self, root: str) -> None:
        self._folder = Path(root, "io.containerd.content.v1.content/blobs")

    def path(self, digest: str) -> Path:
        return self._folder.joinpath(*digest.split(":"))

    def _document(self, digest: str) -> dict[str, Any]:
        """Empty for another platform's, which is not here, and for one that is damaged."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self.path(digest).read_bytes()))
        return {}

    def images(self, digest: str) -> Iterator[tuple[str, list[Path]]]:
        """For each platform: the name of the snapshot of all its layers, and those, the lowest first."""
        document = self._document(digest)
        for each in document.get("manifests", ()):
            yield from self.images(each["digest"])
        config = self._document(document["config"]["digest"]) if "config" in document else {}
        chain = ""
        for layer in config.get("rootfs", {}).get("diff_ids") or ():
            chain = f"sha256:{hashlib.sha256(f'{chain} {layer}'.encode()).hexdigest()}" if chain else layer
        if chain:
            yield chain, [self.path(each["digest"]) for each in document["layers"]]


def folders(mounts: list[dict[str, Any]]) -> list[Path]:
    """Of a snapshot's view, the lowest first."""
    mount = {name.lower(): value for name, value in mounts[0].items()}
    lower = [each.removeprefix("lowerdir=") for each in mount["options"] if each.startswith("lowerdir=")]
    return [Path(each) for each in (lower[0].split(":")[::-1] if lower else [mount["source"]])]


def mend(archive: Path, folder: Path) -> dict[str, int]:
    """Writes each file that is cut short again, in its place. Returns the sizes of the largest few, by path."""
    sizes, folder = {}, folder.resolve()
    # One whose archive is gone, or is compressed with zstd, is left as it is.
    with contextlib.suppress(FileNotFoundError, tarfile.TarError), tarfile.open(archive, "r|*") as members:
        for member in (each for each in members if each.isreg() and each.size):
            path = folder / member.name.lstrip("/")
            # An image's link may lead anywhere on the host.
            if path.resolve() != path or not path.is_file():
                continue
            content = members.extractfile(member)
            if path.stat().st_size != member.size and content is not None:
                mode = path.stat().st_mode
                with path.open("wb") as stream:
                    shutil.copyfileobj(content, stream)
                path.chmod(mode)
            sizes[str(path)] = member.size
    return dict(sorted(sizes.items(), key=lambda each: -each[1])[:_SAMPLES])
