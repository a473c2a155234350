"""Claim a server for one founder, so that two runs with a server in common never found two clusters."""

from __future__ import annotations

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model.state import Claim
from ..._core.outcome import Change, Outcome
from ..._host.linux import files
from ..._host.store import node_files


def holder() -> str:
    text = files.read(layout.CLAIM)
    return formats.loads(Claim, text, layout.CLAIM).founder if text else ""


def check(founder: str) -> None:
    if holder() not in ("", founder):
        raise KeelError(
            f"Another run has claimed it for the founder {holder()}, so {founder} founds nothing. Let that run finish "
            "and run again. If it was given up, run site with its inventory, or reset the blank hosts. "
            "On a host that has joined, reset deletes the data and the snapshots."
        )


def run(founder: str, *, dry_run: bool) -> Outcome:
    with files.node_lock(dry_run=dry_run):
        check(founder)
        if holder():
            return Outcome()
        own = node_files.load()
        if own is not None:
            if own.node.label == founder:
                return Outcome()
            raise KeelError(f"It has just joined the cluster {own.trust.name}, so nothing is founded. Run site again.")
        if not dry_run:
            files.write(layout.CLAIM, formats.dumps(Claim(founder)))
        return Outcome((Change("claim", f"this server for the founder {founder}"),))
