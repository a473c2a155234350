"""Builds the code that a node's services run into one reproducible zipapp."""

from __future__ import annotations

import functools
import hashlib
import io
import zipfile
from pathlib import Path

from ..module_utils._core import layout

_PACKAGES = ("_core", "_host", "_steps", "_node")
_MAIN = b"from kubekeel._node.cli import main\n\nmain()\n"


@functools.cache
def content() -> bytes:
    """The archive is uncompressed and undated, so every controller builds the same bytes."""
    root = Path(__file__).parents[1] / "module_utils"
    members = {"__main__.py": _MAIN, "kubekeel/__init__.py": (root / "_package_root.py").read_bytes()}
    for package in _PACKAGES:
        found = (path for kind in ("*.py", "*.json") for path in (root / package).rglob(kind))
        members.update({f"kubekeel/{path.relative_to(root).as_posix()}": path.read_bytes() for path in found})
    stream = io.BytesIO()
    stream.write(f"#!{layout.PYTHON} -I\n".encode())
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in sorted(members.items()):
            archive.writestr(zipfile.ZipInfo(name), data)
    return stream.getvalue()


@functools.cache
def path() -> str:
    """A running service keeps its own file, whatever is installed beside it."""
    return f"{layout.PACKAGES}/{hashlib.sha256(content()).hexdigest()[:16]}.pyz"
