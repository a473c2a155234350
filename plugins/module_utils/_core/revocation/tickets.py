"""Keep the revocations of ephemeral nodes from growing with their number.

An agent that joins as ephemeral gets a ticket, which all its certificates carry. Once it has gone, the revocation of
its name is folded into one entry, which revokes every ticket up to its own but those of the nodes that are still there.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from dataclasses import replace

from ..model.record import Record
from . import rules
from .section import NODE, TICKETS, Revocation

_NAME = "ephemeral"
_DIGITS = 8
# Servers end a revoked node's open requests by its name and addresses, which they have done by this time.
_FOLD_SECONDS = 30


def new(record: Record, now: float) -> str:
    """Whatever the clock says, it is later than every ticket that this record revokes."""
    revoked = (int(each.ticket[:_DIGITS], 16) for each in record.revocations if each.ticket)
    return f"{max(int(now), max(revoked, default=0) + 1):0{_DIGITS}x}{secrets.token_hex(4)}"


def due(record: Record, now: float) -> list[Revocation]:
    return [each for each in record.revocations if each.kind == NODE and each.ticket and now - each.at >= _FOLD_SECONDS]


def folded(record: Record, held: Iterable[str], now: float) -> Record:
    """`held` are the members' tickets, read after the record. A node that joins later gets a later ticket."""
    named = due(record, now)
    if not named:
        return record
    kept = set(record.revocations) - set(named)
    last = max(each.ticket for each in (*named, *(each for each in kept if each.kind == TICKETS)))
    whole = rules.new(record, TICKETS, _NAME, now)
    whole = replace(
        whole,
        expires=0,
        authorities=tuple({*whole.authorities, *(one for each in named for one in each.authorities)}),
        ticket=last,
        spared=tuple(each for each in held if "" < each <= last),
    )
    return rules.merged(replace(record, revocations=tuple(kept)), [whole])
