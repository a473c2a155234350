"""The file NAME.py holds the controller's side of the playbook NAME, as `OPERATION`."""

from __future__ import annotations

import importlib
from pathlib import Path

from ...module_utils._core.errors import KeelError
from .. import _selection
from .._call import CALLS, Call
from .._operation import Operation

ALL: dict[str, Operation] = {
    path.stem: importlib.import_module(f"{__name__}.{path.stem}").OPERATION
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
}
for _name, _each in ALL.items():
    _selection.OWN[_name] = _each.own_selections
    _selection.KINDS.update(_each.selections)


def named(name: str) -> Operation:
    if name not in ALL:
        raise KeelError(f"There is no operation {name!r}. Use one of: {', '.join(ALL)}.")
    return ALL[name]


def call_named(name: str) -> Call:
    """Importing the operations has registered every call."""
    if name not in CALLS:
        raise KeelError("The option from_run is for the collection's own roles. Give the module's options instead.")
    return CALLS[name]
