"""A node's configuration switches as a set: written beside the old one, synced, made current by one rename."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from ..._core import layout
from ..._core.model import state
from ..linux import files
from . import aside


def _sets() -> Path:
    return Path(layout.CONFIG, "sets")


def _last_good() -> Path:
    """A link to the set to go back to. It exists from a gated switch until its gate has passed."""
    return Path(layout.CONFIG, "last-good")


def _read(link: str | Path) -> dict[str, str]:
    while True:
        root = Path(os.path.realpath(link))
        found = {
            str(Path(folder, name).relative_to(root)): files.read(Path(folder, name))
            for folder, _, names in os.walk(root)
            for name in names
        }
        # Readers take no lock, so a writer may have switched and pruned meanwhile.
        if Path(os.path.realpath(link)) == root:
            return found


def read() -> dict[str, str]:
    return _read(layout.CURRENT)


def name() -> str:
    return files.link_target(layout.CURRENT)


def switch(contents: Mapping[str, str], *, undoable: bool = False) -> None:
    numbers = [int(entry.name) for entry in files.directory(_sets()).iterdir() if entry.name.isdigit()]
    root = files.directory(_sets() / str(max(numbers, default=0) + 1))
    held = read()
    for relative, text in contents.items():
        path = files.directory((root / relative).parent) / Path(relative).name
        if held.get(relative) == text:
            # It is on the disk already, and keeps its time, by which systemd tells whether a unit has changed.
            os.link(layout.current(relative), path)
        else:
            files.create(path, text, 0o644 if relative.startswith("units/") else 0o600)
    for folder in {(root / relative).parent for relative in contents}:
        files.sync(folder)
    if undoable and name() and not is_unverified():
        files.link(_last_good(), name())
    files.link(layout.CURRENT, f"sets/{root.name}")
    _prune()


def is_unverified() -> bool:
    return _last_good().is_symlink()


def last_good() -> dict[str, str]:
    return _read(_last_good()) if is_unverified() else {}


def keep() -> None:
    """The current set has passed its gate."""
    if is_unverified():
        _last_good().unlink()
        _prune()


def _prune() -> None:
    wanted = {Path(files.link_target(link)).name for link in (layout.CURRENT, _last_good())}
    trust = files.read(layout.current(state.TRUST_FILE))
    for root in _sets().iterdir():
        if root.name.isdigit() and root.name not in wanted:
            if files.read(root / state.TRUST_FILE) not in ("", trust):
                aside.copy(root, "config")
            # Deleting the old files also wakes the components that watch them for new certificates.
            files.remove(root)
