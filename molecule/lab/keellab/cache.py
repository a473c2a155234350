"""Directories that are built once for each recipe, and appear whole or not at all."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from .layout import CACHE
from .system import call, locked, say


def cached(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """`recipe` is anything whose repr changes when the result would."""
    target = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    with locked(CACHE / f".{name}.lock"):
        if not target.exists():
            say(f"building {name}")
            draft = CACHE / f".{name}.draft"
            if draft.exists():
                call("rm", "-rf", "--one-file-system", draft)
            draft.mkdir()
            build(draft)
            shutil.move(draft, target)
    return target
