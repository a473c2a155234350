"""Begin a rotation, or make sure that the one under way is the one asked for."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._core.errors import KeelError, refuse_all
from ..._core.model import tokens
from ..._core.model.record import AUTHORITIES, ENCRYPTION, ROTATED_BY_DEFAULT, SERVER, TOKEN, Key, Record
from ..._core.model.state import Peer
from ..._core.pki import keygen, pki, supplied, trial
from ..._core.rules import rotation

_PLAYBOOKS: dict[tuple[str, ...], str] = {(TOKEN,): "rotate_token", (ENCRYPTION,): "rotate_encryption_key"}


@dataclass(frozen=True)
class RotationRequest:
    # No parts means all CAs and the service-account key or, if a rotation of those is under way, its parts.
    parts: tuple[str, ...] = ()
    id: str = ""
    until: str = ""
    rollback: bool = False
    skip: tuple[str, ...] = ()
    # True begins a rotation if none is under way. False waits for the members, which have had their turn.
    start: bool = True
    authorities: Mapping[str, str] = field(default_factory=dict, repr=False)
    passphrase: str = field(default="", repr=False)
    new_token: str = field(default="", repr=False)


def playbook(parts: tuple[str, ...]) -> str:
    return _PLAYBOOKS.get(parts, "rotate_all" if ENCRYPTION in parts else "rotate_ca")


def _supplied_keys(request: RotationRequest, record: Record, now: float) -> dict[str, Key]:
    parts = request.parts or ROTATED_BY_DEFAULT
    pems = {part: pem for part, pem in request.authorities.items() if part in parts}
    keys = supplied.authorities(pems, request.passphrase, now, {part: record.keys[part][0] for part in AUTHORITIES})
    if request.new_token and TOKEN in parts:
        keys[TOKEN] = keygen.token_key(tokens.server_secret(request.new_token))
    return keys


def _same(one: Key, other: Key) -> bool:
    return one.public == other.public if one.public else tokens.matches(one.secret, tokens.digest(other.secret))


def check_resumes(request: RotationRequest, record: Record, now: float) -> None:
    under_way = record.rotation
    # A supplied CA that was in use already is asked for, and yet no part of the rotation.
    needed = (
        set(request.parts)
        - set(request.authorities)
        - ({TOKEN} if request.new_token and under_way.parts[1:] else set())
    )
    same_parts = needed <= set(under_way.parts) <= set(request.parts or ROTATED_BY_DEFAULT)
    same = same_parts and request.id in ("", under_way.id)
    if same and not request.rollback and under_way.phase != "rollback":
        same = all(_same(key, record.keys[part][-1]) for part, key in _supplied_keys(request, record, now).items())
    if not same:
        raise KeelError.unchanged(
            f"Another rotation is under way: {under_way.id}, of {', '.join(under_way.parts)}, in phase "
            f"{under_way.phase}.",
            f"Finish it with {playbook(under_way.parts)} and the same inputs "
            "or none, or roll it back with keel_rotation_rollback=true.",
        )


def _cross_signed(new: Key, record: Record, nodes: Sequence[Peer], now: float) -> tuple[Key, list[str]]:
    """Returns the new server CA, signed by the present one if its holders would accept that, and warnings."""
    old = record.keys[SERVER][0]
    hold = (
        "The rotation will hold before sign until running pods have restarted, and join tokens from before it will "
        "stop working."
    )
    if not pki.has_room(old, 1):
        return new, [f"The present server CA has path length 0 and cannot vouch for the new one. {hold}"]
    signed = replace(new, cross=pki.cross_sign(new, old, now))
    if problem := trial.cross_problem(signed, old, nodes, record.settings, now):
        return new, [f"The present server CA cannot vouch for the new one: {problem}. {hold}"]
    return signed, [
        f"The path length of the earlier server CA {key.id[:16]} does not reach the new one. Join tokens "
        "from its time will stop working at sign, and pods from its time must restart before that."
        for distance, key in enumerate(record.lineage, 2)
        if pki.has_room(key, distance - 1) and not pki.has_room(key, distance)
    ]


def begun(request: RotationRequest, record: Record, now: float, nodes: Sequence[Peer] = ()) -> tuple[Record, list[str]]:
    """Returns the record with the new keys staged, if there is anything to replace, and warnings."""
    from_operator = _supplied_keys(request, record, now)
    keys, warnings = {}, []
    for part in request.parts or ROTATED_BY_DEFAULT:
        old = record.keys[part][0]
        if part in from_operator and _same(from_operator[part], old):
            if part != TOKEN:
                warnings.append(f"The {part} CA stays: keel_{part}_ca is the one in use.")
            elif request.parts[1:]:
                warnings.append("The token stays: keel_new_token is the one in use.")
            continue
        keys[part] = from_operator.get(part) or keygen.new_key(part, now)
        if old.chain and part not in from_operator:
            warnings.append(
                f"The supplied {part} CA is replaced by a generated one, because keel_{part}_ca is not set."
            )
    refuse_all(trial.problems(keys, nodes, record.settings, now))
    if SERVER in keys:
        keys[SERVER], cross_warnings = _cross_signed(keys[SERVER], record, nodes, now)
        warnings += cross_warnings
    rotation_id = request.id or time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
    return (rotation.begin(record, rotation_id, keys) if keys else record), warnings
