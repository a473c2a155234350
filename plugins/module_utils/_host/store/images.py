from __future__ import annotations

import json
import tarfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any

from ..._core import image_names, layout
from ..host import Host
from ..linux import files


def _stored(host: Host, path: str) -> Any:
    """A list that is lost only makes the next run import again."""
    try:
        return json.loads(host.disk.read(path))
    except ValueError:
        return {}


def _archives(host: Host) -> list[str]:
    return [path.name for path in host.disk.glob(layout.IMAGES, "[!.]*") if not host.disk.is_directory(path)]


def names_of(stream: IO[bytes]) -> list[str]:
    """Reads the list that `docker save`, `ctr images export` and `bundle` write, and spells it as containerd does."""
    try:
        manifest = tarfile.TarFile.open(fileobj=stream).extractfile("manifest.json")
    except (tarfile.TarError, KeyError):
        return []
    listed = json.load(manifest) if manifest else ()
    return [image_names.in_full(name) for image in listed for name in image.get("RepoTags") or ()]


def _names_in(host: Host, archive: str) -> list[str]:
    with host.disk.open(Path(layout.IMAGES, archive), "rb") as stream:
        return names_of(stream)


def holding(host: Host, names: Collection[str]) -> list[str]:
    """Returns the paths of the archives with any of those images. One that names none may hold them too."""
    found = {archive: _names_in(host, archive) for archive in _archives(host)}
    wanted = set(map(image_names.in_full, names))
    return [f"{layout.IMAGES}/{archive}" for archive, held in found.items() if not held or wanted.intersection(held)]


def _is_cut_short(host: Host, path: str, size: int) -> bool:
    return host.disk.exists(path) and host.disk.info(path).size != size


def lost(host: Host) -> list[str]:
    """Returns the imported images that containerd no longer has whole, or [] while it does not answer."""
    pinned = set(_stored(host, layout.PINNED_IMAGES))
    if not (pinned and _archives(host) and host.network.greets(layout.CONTAINERD_SOCKET)):
        return []
    samples = _stored(host, layout.IMAGE_SAMPLES)
    damaged = {image for image in pinned if any(_is_cut_short(host, *each) for each in samples.get(image, {}).items())}
    return sorted((pinned - host.containers.images()) | damaged)


def new_archives(host: Host) -> tuple[str, ...]:
    imported = () if lost(host) else _stored(host, layout.IMPORTED_IMAGES)
    return tuple(name for name in _archives(host) if name not in imported)


def import_archives(host: Host, archives: Sequence[str]) -> None:
    """Archives count as imported only once their files are on the disk."""
    names = [name for archive in archives for name in _names_in(host, archive)]
    samples = host.containers.import_archives([Path(layout.IMAGES, each) for each in archives], names)
    files.write(host.disk, layout.IMAGE_SAMPLES, json.dumps(samples))
    files.write(host.disk, layout.PINNED_IMAGES, json.dumps(sorted(samples)))
    imported = sorted({*_stored(host, layout.IMPORTED_IMAGES), *archives})
    files.write(host.disk, layout.IMPORTED_IMAGES, json.dumps(imported))
