"""This is `kubekeel/__init__.py` in the node package. It makes the imports cheaper, which are most of each start."""

from __future__ import annotations

import os
import sys
import zipimport

_ROOT = os.path.dirname(__file__)


class _Importer(zipimport.zipimporter):
    def __init__(self, path: str) -> None:
        if not path.startswith(_ROOT):
            raise ImportError(path)
        super().__init__(path)

    def get_filename(self, fullname: str) -> str:
        """Python's own importer loads a module's code just to tell this, and so compiles or reads each one twice."""
        name = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return f"{name}/__init__.py" if self.is_package(fullname) else f"{name}.py"


sys.path_hooks.insert(0, _Importer)
