"""The package holds bytecode, since Python caches none for a zip file and compiles each import from one twice."""

from __future__ import annotations

import importlib.util
import marshal
import zipfile
from typing import BinaryIO

# These PEP 552 flags mark a source hash that zipimport does not check.
_UNCHECKED_HASH = (1).to_bytes(4, "little")
# Appending changes the file, so this member keeps the bytes that the package's digest names, for agents to fetch.
SHIPPED = "shipped"


def _header(source: bytes) -> bytes:
    return importlib.util.MAGIC_NUMBER + _UNCHECKED_HASH + importlib.util.source_hash(source)


def add(package: BinaryIO, final_path: str) -> None:
    """The source stays, and is what another version of Python runs."""
    shipped = package.read()
    with zipfile.ZipFile(package, "a") as archive:
        archive.writestr(zipfile.ZipInfo(SHIPPED), shipped)
        for name in [name for name in archive.namelist() if name.endswith(".py")]:
            source = archive.read(name)
            code = compile(source, f"{final_path}/{name}", "exec", dont_inherit=True)
            archive.writestr(zipfile.ZipInfo(f"{name}c"), _header(source) + marshal.dumps(code))
