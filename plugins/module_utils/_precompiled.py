"""Importing this spares a module most of its start: what the node package holds compiled is not compiled again."""

from __future__ import annotations

import contextlib
import os
import sys
import zipfile
import zipimport
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType

from ._core import layout
from ._host.store import bytecode


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, code: CodeType) -> None:
        super().__init__(name, path)
        self._code = code

    def get_code(self, fullname: str) -> CodeType:
        return self._code


class _Finder:
    """For the files below this one in `payload`, the zip file that Ansible has sent."""

    def __init__(self, payload: zipimport.zipimporter) -> None:
        self._payload, self._package = payload, None
        # A blank host has none.
        with contextlib.suppress(OSError, zipfile.BadZipFile):
            self._package = zipfile.ZipFile(layout.COMMAND)

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not fullname.startswith(f"{__package__}."):
            return None
        name = fullname.removeprefix(f"{__package__}.").replace(".", "/") + ".py"
        file = f"{os.path.dirname(__file__)}/{name}"
        try:
            source = self._payload.get_data(file)
        except OSError:
            return None
        found = bytecode.find(self._package, f"kubekeel/{name}", source) if self._package else None
        code = found or compile(source, file, "exec", dont_inherit=True)
        return spec_from_file_location(fullname, file, loader=_Loader(fullname, file, code))


if __spec__ is not None and isinstance(__spec__.loader, zipimport.zipimporter):
    sys.meta_path.insert(0, _Finder(__spec__.loader))
