"""Decide what is revoked, and for how long.

A revocation leaves the record's generation as it is. Only servers read it, so no agent has anything to follow.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..errors import KeelError
from ..model.record import CLIENT, ETCD, PARTS, Record
from ..model.settings import YEAR
from . import marks
from .section import ID, NODE, SERIAL, TICKETS, UNMARKED, USER, Exposure, Revocation

# The record must stay within etcd's limit on one value.
MOST = 4000
# A server's clock may be this far behind.
_SKEW_SECONDS = 3600
_ID_LENGTH = 12


def _authorities(record: Record, kind: str) -> tuple[str, ...]:
    return tuple(key.id[:_ID_LENGTH] for key in record.keys[ETCD if kind == SERIAL else CLIENT])


def find(record: Record, kind: str, name: str) -> Revocation | None:
    return next((each for each in record.revocations if (each.kind, each.name) == (kind, name)), None)


def new(record: Record, kind: str, name: str, now: float, expires: int = 0, ips: Sequence[str] = ()) -> Revocation:
    """Only an id's end is known. Another installer's CA may have signed for a name for any length of time."""
    earlier = find(record, kind, name)
    if kind != ID:
        longest = int(now) + max(YEAR, record.settings.cert_lifetime)
        expires = 0 if record.carried.is_foreign else max(longest, expires, earlier.expires if earlier else 0)
    # An earlier revocation of a node's name may have been folded into the one of tickets.
    folded = (each.at + 1 for each in record.revocations if kind == NODE and each.kind == TICKETS)
    at = max(int(now), earlier.at + 1 if earlier else 0, *folded)
    return Revocation(kind, name, at, expires, _authorities(record, kind), tuple(ips))


def _joined(one: Revocation, other: Revocation) -> Revocation:
    pair = one, other
    spared = {each for each in (*one.spared, *other.spared) if not one.ends(each) and not other.ends(each)}
    return replace(
        max(pair, key=lambda each: each.at),
        authorities=tuple(sorted({*one.authorities, *other.authorities})),
        ticket=max(one.ticket, other.ticket) if one.ticket and other.ticket else "",
        spared=tuple(sorted(spared)),
    )


def merged(record: Record, revocations: Iterable[Revocation]) -> Record:
    """Of two revocations of one name, the later covers the earlier."""
    found = {each.label: each for each in record.revocations}
    for each in revocations:
        found[each.label] = _joined(found.get(each.label, each), each)
    return replace(record, revocations=tuple(found[label] for label in sorted(found)))


def added(record: Record, revocations: Iterable[Revocation]) -> Record:
    """A revocation with a ticket is soon folded into one entry, and so does not count."""
    grown = merged(record, revocations)
    before, after = (sum(not each.ticket for each in one.revocations) for one in (record, grown))
    if after > max(MOST, before):
        raise KeelError.unchanged(
            f"The cluster can hold {MOST} revocations, and has {before}.",
            "Run rotate_ca, which ends every earlier certificate and empties the list.",
        )
    return grown


def exposed_parts(record: Record, exposure: Exposure) -> list[str]:
    return [part for part in PARTS if any(key.id in exposure.keys for key in record.keys[part])]


def with_exposure(record: Record, server: str, *, answered: bool) -> Record:
    known = tuple(key.id for part in PARTS for key in record.keys[part])
    return replace(record, exposures=(*record.exposures, Exposure(server, known, answered)))


def without_retired(record: Record) -> Record:
    """The caller knows that no server still trusts a key that the record has dropped."""
    return replace(
        record,
        revocations=tuple(
            each for each in record.revocations if set(each.authorities) & set(_authorities(record, each.kind))
        ),
        exposures=tuple(each for each in record.exposures if exposed_parts(record, each)),
    )


def without_expired(record: Record, now: float) -> Record:
    left = (each for each in record.revocations if not each.expires or now <= each.expires + _SKEW_SECONDS)
    return replace(record, revocations=tuple(left))


def union(record: Record, others: Sequence[Record]) -> Record:
    """An exposure whose host answered is left out, since the same run has cleared it."""
    grown = merged(record, (each for other in others for each in other.revocations))
    lasting = (each for other in (record, *others) for each in other.exposures if not each.answered)
    return without_retired(replace(grown, exposures=tuple(dict.fromkeys(lasting))))


def later_marks(record: Record, kind: str, name: str) -> tuple[str, ...]:
    """Returns the groups that let a new certificate pass the revocation of its name."""
    revocation = find(record, kind, name)
    return (marks.after(revocation.at),) if revocation else ()


def denies(revocations: Iterable[Revocation], user: str, groups: Sequence[str]) -> bool:
    """Judges a client certificate. `authorization.py` has an API server do the same."""
    own_id, node = marks.find(marks.ID, groups), marks.find(marks.NODE, groups)
    names = {(ID, own_id), (USER, user), (NODE, node), (UNMARKED, "" if own_id or node else user)}
    names |= {(NODE, user.removeprefix(marks.KUBELET))} if user.startswith(marks.KUBELET) else set()
    since, ticket = marks.AFTER + marks.find(marks.AFTER, groups), marks.find(marks.TICKET, groups)
    return any(
        each.ends(ticket) if each.kind == TICKETS else each.kind in (ID, UNMARKED) or since < marks.after(each.at)
        for each in revocations
        if each.kind == TICKETS or (each.kind, each.name) in names
    )
