"""A node's configuration switches as one revision: written beside the old one, synced, made current by one rename."""

from __future__ import annotations

import hashlib
import posixpath
from collections.abc import Mapping
from pathlib import Path

from ..._core import layout
from ..._core.model import state
from ..._core.rules import retirement
from ..host import Host
from ..linux import files
from . import aside

# Each revision has this file, in `sha256sum` format. A format 1 revision lacks it, and counts as whole.
_DIGESTS = ".sha256"


def _folder() -> Path:
    return Path(layout.CONFIG, "sets")


def _last_good() -> Path:
    """This link names the revision to go back to, from a gated switch until its gate has passed."""
    return Path(layout.CONFIG, "last-good")


def _stored(host: Host) -> list[Path]:
    return [entry for entry in host.disk.glob(_folder(), "*") if entry.name.isdigit()]


def _contents(found: Mapping[str, str]) -> dict[str, str]:
    return {relative: text for relative, text in found.items() if relative != _DIGESTS}


def _digests(contents: Mapping[str, str]) -> str:
    return "".join(f"{hashlib.sha256(contents[each].encode()).hexdigest()}  {each}\n" for each in sorted(contents))


def _read(host: Host, link: str | Path) -> dict[str, str]:
    while True:
        root = host.disk.resolve(link)
        found = host.disk.read_tree(root)
        # Readers take no lock, so a writer may have switched and pruned meanwhile.
        if host.disk.resolve(link) == root:
            return found


def read(host: Host) -> dict[str, str]:
    return _contents(_read(host, layout.CURRENT))


def altered(host: Host) -> list[str]:
    """Returns the current revision's missing or changed files."""
    found = _read(host, layout.CURRENT)
    lines = set(found.get(_DIGESTS, "").splitlines()) - set(_digests(found).splitlines())
    return sorted(line.partition("  ")[2] or _DIGESTS for line in lines)


def has_digests(host: Host) -> bool:
    return host.disk.exists(layout.current(_DIGESTS))


def accept(host: Host) -> None:
    """The caller has found that the current revision is what the node should run."""
    found = _read(host, layout.CURRENT)
    if found.get(_DIGESTS) != (digests := _digests(_contents(found))):
        files.write(host.disk, layout.current(_DIGESTS), digests)


def stored(host: Host) -> list[dict[str, str]]:
    """Returns the newest revision first."""
    return [_contents(host.disk.read_tree(root)) for root in sorted(_stored(host), key=lambda root: -int(root.name))]


def name(host: Host) -> str:
    return host.disk.link_target(layout.CURRENT)


def switch(host: Host, contents: Mapping[str, str], *, undoable: bool = False) -> None:
    disk, number = host.disk, max((int(entry.name) for entry in _stored(host)), default=0) + 1
    root = files.directory(disk, files.directory(disk, _folder()) / str(number))
    folders = [files.directory(disk, root / each) for each in sorted(set(map(posixpath.dirname, contents)))]
    current = read(host)
    for relative, text in contents.items():
        if current.get(relative) == text:
            # An unchanged file keeps its time, by which systemd tells whether a unit has changed.
            disk.hard_link(layout.current(relative), f"{root}/{relative}")
        else:
            disk.create(f"{root}/{relative}", text, 0o644 if relative.startswith("units/") else 0o600)
    disk.create(f"{root}/{_DIGESTS}", _digests(contents), 0o600)
    for folder in folders:
        disk.sync(folder)
    if undoable and name(host) and not is_unverified(host):
        files.link(disk, _last_good(), name(host))
    files.link(disk, layout.CURRENT, f"sets/{number}")
    _prune(host)


def is_unverified(host: Host) -> bool:
    return bool(host.disk.link_target(_last_good()))


def last_good(host: Host) -> dict[str, str]:
    return _contents(_read(host, _last_good())) if is_unverified(host) else {}


def keep(host: Host, *, prune: bool = True) -> None:
    """Call this once the current revision has passed its gate."""
    if is_unverified(host):
        host.disk.remove_file(_last_good())
        if prune:
            _prune(host)


def _may_hold_other_keys(host: Host, root: Path) -> bool:
    """Only keys that the current revision lacks and the cluster has not retired count."""
    if host.disk.read(root / state.TRUST_FILE) in ("", host.disk.read(layout.current(state.TRUST_FILE))):
        return False
    earlier, trust = aside.record_in(host, root), aside.record_in(host, Path(layout.CURRENT))
    return earlier is None or trust is None or not retirement.is_superseded(earlier, trust)


def _prune(host: Host) -> None:
    wanted = {Path(host.disk.link_target(link)).name for link in (layout.CURRENT, _last_good())}
    for root in _stored(host):
        if root.name not in wanted:
            if _may_hold_other_keys(host, root):
                aside.copy(host, root, "config")
            # Deleting the old files also wakes the components that watch them for new certificates.
            files.remove(host.disk, root)
