"""In a rotation, members are never more than one step apart, and adjacent steps trust each other."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..errors import KeelError
from ..model.record import (
    RETIRE,
    SERVER,
    SERVICE_ACCOUNT,
    SIGN,
    STAGE,
    TOKENS,
    TRUST,
    UNSIGN,
    UNTOKENS,
    UNTRUST,
    Key,
    Record,
    Rotation,
)
from ..model.state import Confirmation, Peer
from ..revocation import rules

# The next step begins once every member has confirmed.
_NEXT = {STAGE: TRUST, TRUST: SIGN, SIGN: TOKENS, TOKENS: RETIRE, UNSIGN: UNTOKENS, UNTOKENS: UNTRUST}
# A rollback cannot wait for a member that holds the rotation, so each of these suits members a step behind too.
_BACK = {STAGE: UNTRUST, TRUST: UNTRUST, SIGN: UNSIGN, TOKENS: UNSIGN}
_HOLDS = {"stage": STAGE, "trust": TRUST, "sign": TOKENS}
_REMEMBERED = 100


def begin(record: Record, rotation_id: str, new_keys: Mapping[str, Key]) -> Record:
    keys = {
        part: (*part_keys, new_keys[part]) if part in new_keys else part_keys for part, part_keys in record.keys.items()
    }
    rotation = Rotation(rotation_id, tuple(new_keys), STAGE, record.generation + 1)
    return record.changed(keys=keys, rotation=rotation)


def _enter(record: Record, step: str) -> Record:
    moved = record.changed(rotation=replace(record.rotation, step=step, since=record.generation + 1))
    if step in (TOKENS, UNTOKENS) and SERVICE_ACCOUNT in record.rotation.parts:
        return replace(moved, pod_token_round=record.pod_token_round + 1)
    if step == UNTRUST:
        return replace(moved, keys={part: part_keys[:1] for part, part_keys in record.keys.items()})
    if step == RETIRE:
        retired = tuple(key.without_secret() for key in record.keys[SERVER][:-1])
        lineage = (*retired, *record.lineage)
        return replace(moved, keys={part: part_keys[-1:] for part, part_keys in record.keys.items()}, lineage=lineage)
    return moved


def next_step(record: Record) -> str:
    return _NEXT.get(record.rotation.step, "")


def advance(record: Record) -> Record:
    """The caller must have seen that no member is `waiting`."""
    step = next_step(record)
    if step:
        return _enter(record, step)
    finished = record.finished_rotations
    if record.rotation.step == RETIRE:
        finished = (*finished, record.rotation.id)[-_REMEMBERED:]
    return rules.without_retired(record.changed(rotation=Rotation(), finished_rotations=finished))


def roll_back(record: Record) -> Record:
    step = record.rotation.step
    if step == RETIRE:
        raise KeelError.unchanged(
            "The rotation has reached retire, so the old keys are gone and it cannot be rolled back.",
            "Run again without keel_rotation_rollback to finish it.",
        )
    return _enter(record, _BACK[step]) if step in _BACK else record


def at_rest(record: Record) -> Record:
    """Ends a rotation that has not yet changed any node, or has no change left."""
    record = roll_back(record) if record.rotation.step == STAGE else record
    return advance(record) if record.rotation.step in (RETIRE, UNTRUST) else record


def is_held(record: Record, until: str) -> bool:
    forward = (STAGE, TRUST, SIGN, TOKENS)
    step = record.rotation.step
    return until in _HOLDS and step in forward and forward.index(step) >= forward.index(_HOLDS[until])


def waiting(
    record: Record, members: Sequence[Peer], confirmed: Mapping[str, Confirmation], skipped: Collection[str] = ()
) -> list[str]:
    for member in members:
        if member.is_server and member.name in skipped:
            raise KeelError(
                f"{member.name} is a server and cannot be skipped: restarting the others without it could lose "
                "quorum. Bring it back, or remove it with remove_node."
            )
    if record.rotation.step in ("", STAGE):
        return []
    needed = (record.epoch, record.rotation.since)
    done = {name for name, each in confirmed.items() if (each.epoch, each.generation) >= needed}
    return sorted(member.name for member in members if member.name not in done and member.name not in skipped)
