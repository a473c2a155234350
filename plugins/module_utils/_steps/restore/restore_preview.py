"""A restore's steps in a dry run. The host may be blank, and lack every library."""

from __future__ import annotations

from ..._core import layout
from ..._core.errors import refuse_all
from ..._core.outcome import Change, Outcome
from ..._core.rules import restoring
from ..._host.store import node_files
from . import superseded


def run(state: str, snapshot: str, confirm: str) -> Outcome:
    own = node_files.load()
    if state == "examined":
        return Outcome(values={"epoch": 0, "revision": 0})
    if state == "staged":
        if own is not None:
            refuse_all(restoring.unconfirmed(confirm, own.trust.name))
        return Outcome((Change("verify", snapshot),), {"versions": {}, "epoch": 0})
    if state == "stopped":
        return Outcome(superseded.stop(dry_run=True) if own else ())
    if state == "started":
        return Outcome((Change("restore", "etcd here, as the one member of a later epoch"),))
    return Outcome((Change("delete", layout.RESTORE),) if node_files.restore_marker() else ())
