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
from .section import ID, NODE, SERIAL, UNMARKED, USER, Exposure, Revocation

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
    at = max(int(now), earlier.at + 1 if earlier else 0)
    return Revocation(kind, name, at, expires, _authorities(record, kind), tuple(ips))


def merged(record: Record, revocations: Iterable[Revocation]) -> Record:
    """Of two revocations of one name, the later covers the earlier."""
    found = {each.label: each for each in record.revocations}
    for each in revocations:
        known = found.setdefault(each.label, each)
        both = tuple(sorted({*known.authorities, *each.authorities}))
        found[each.label] = replace(max(known, each, key=lambda one: one.at), authorities=both)
    return replace(record, revocations=tuple(found[label] for label in sorted(found)))


def added(record: Record, revocations: Iterable[Revocation]) -> Record:
    grown = merged(record, revocations)
    if len(grown.revocations) > max(MOST, len(record.revocations)):
        raise KeelError.unchanged(
            f"The cluster can hold {MOST} revocations, and has {len(record.revocations)}.",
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
    since = marks.AFTER + marks.find(marks.AFTER, groups)
    return any(
        each.kind in (ID, UNMARKED) or since < marks.after(each.at)
        for each in revocations
        if (each.kind, each.name) in names
    )
