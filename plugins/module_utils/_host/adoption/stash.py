"""Keeps what an adoption found on a host, and the kubeadm files and units that it moved away."""

from __future__ import annotations

from pathlib import Path

from ..._core import formats, layout
from ..._core.adoption.found import Found
from ..._core.errors import KeelError
from ..host import Host
from ..linux import files
from ..linux.disk import AnyPath, Disk
from ..store import aside

KIND = Path(layout.ADOPTION).name
_FOUND = f"{layout.ADOPTION}/found.json"
_MASK = "/dev/null"


def is_under_way(host: Host) -> bool:
    return host.disk.exists(_FOUND)


def save(host: Host, found: Found) -> None:
    files.directory(host.disk, layout.ADOPTION)
    files.write(host.disk, _FOUND, formats.dumps(found))


def saved(host: Host) -> Found:
    return formats.loads(Found, host.disk.read(_FOUND), _FOUND)


def every_saved(host: Host) -> dict[Path, Found]:
    """Covers the adoption under way and those moved aside, by their folders."""
    folders = [Path(layout.ADOPTION), *aside.entries(host, KIND)]
    texts = {folder: host.disk.read(folder / Path(_FOUND).name) for folder in folders}
    return {folder: formats.loads(Found, text, str(folder)) for folder, text in texts.items() if text}


def place_in(folder: Path, path: str) -> Path:
    return folder / path.lstrip("/")


def _place(path: str) -> Path:
    return place_in(Path(layout.ADOPTION), path)


def _is_there(disk: Disk, path: AnyPath) -> bool:
    return disk.exists(path) or bool(disk.link_target(path))


def _copy(disk: Disk, source: AnyPath, target: AnyPath) -> None:
    """Replaces the target whole, also on another disk."""
    if link := disk.link_target(source):
        files.link(disk, target, link)
        return
    with files.replacing(disk, target, mode=None) as written:
        disk.copy(source, written)


def holds(host: Host, path: str) -> bool:
    return _is_there(host.disk, _place(path))


def keep_copy(host: Host, path: str) -> None:
    _copy(host.disk, path, _place(path))


def put(host: Host, path: str) -> None:
    if _is_there(host.disk, path):
        keep_copy(host, path)
        host.disk.remove_file(path)
        host.disk.sync(Path(path).parent)


def take_back(host: Host, path: str) -> None:
    if holds(host, path):
        _copy(host.disk, _place(path), path)
        host.disk.remove_file(_place(path))


def is_masked(host: Host, unit: str) -> bool:
    return host.disk.link_target(f"{layout.UNITS}/{unit}") == _MASK


def mask(host: Host, unit: str) -> None:
    """The unit is stopped first: once its file is gone, systemd would end all of its processes."""
    host.systemd.act("stop", [unit])
    if host.systemd.statuses([unit])[unit].active:
        raise KeelError(f"{unit} does not stop. Stop it, and run again.")
    if not is_masked(host, unit):
        put(host, f"{layout.UNITS}/{unit}")
        files.link(host.disk, f"{layout.UNITS}/{unit}", _MASK)
    host.systemd.reload_definitions()


def unmask(host: Host, unit: str) -> None:
    path = f"{layout.UNITS}/{unit}"
    if is_masked(host, unit) or not host.disk.exists(path):
        files.unlink(host.disk, path)
    take_back(host, path)
    host.systemd.reload_definitions()
    host.systemd.act("start", [unit])
