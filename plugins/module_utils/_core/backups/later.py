"""A restore brings data back, but no trust that is known to have ended since."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..model.record import (
    CLIENT,
    ENCRYPTION,
    ETCD,
    FRONT_PROXY,
    PARTS,
    SERVER,
    SERVICE_ACCOUNT,
    SIGN,
    TOKEN,
    Key,
    Record,
    Rotation,
)
from ..rules import rotation

# Every restore makes a new CA for etcd.
_WORDS = {
    SERVER: "server CA",
    CLIENT: "client CA",
    FRONT_PROXY: "front-proxy CA",
    SERVICE_ACCOUNT: "service-account key",
    ENCRYPTION: "encryption key",
    TOKEN: "server token",
}


@dataclass(frozen=True)
class Memory:
    """This is what a node or a snapshot knows of the cluster. An agent has only the record's public part."""

    source: str
    sealed: str = field(default="", repr=False)
    trust: str = ""
    tokens: tuple[str, ...] = field(default=(), repr=False)
    # The rest comes only from etcd's data, at this revision. An etcd with quorum is ahead of any copy.
    revision: int = 0
    is_live: bool = False
    join_tokens: tuple[str, ...] = ()
    # This maps the members' names to the digests of their passwords.
    members: dict[str, str] = field(default_factory=dict, repr=False)
    # These are etcd's keys and values on the certificates that people have.
    issued: dict[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Witness:
    memory: Memory
    record: Record

    @property
    def order(self) -> tuple[int, int, bool, int]:
        return (*self.record.version, self.memory.is_live, self.memory.revision)


@dataclass(frozen=True)
class Outcome:
    record: Record
    # These lines go into the summary.
    notes: tuple[str, ...]
    # Only these join tokens, and these members with these passwords, are still good. None stands for all.
    join_tokens: Collection[str] | None
    members: Mapping[str, str] | None
    # This is the record of the time at which `members` was true. A server's disk may know of later revocations.
    members_record: Record
    issued: Mapping[str, str] = field(default_factory=dict)


def after(own: Witness, taken: int, witnesses: Sequence[Witness]) -> list[Witness]:
    """Returns those that may know more than a snapshot of that time, from the latest.

    Another line comes first. If it had forked off before the snapshot, as a drill does, its data says nothing of the
    snapshot's nodes and join tokens.
    """
    line, found = own.record.line, []
    for each in (each for each in witnesses if each.record.cluster_id == own.record.cluster_id):
        if line < each.record.line <= taken:
            found.append(replace(each, memory=replace(each.memory, revision=0, is_live=False)))
        elif each.record.line != line or each.order > own.order:
            found.append(each)
    return sorted(
        found, key=lambda each: (each.record.line != line, each.order, bool(each.memory.sealed)), reverse=True
    )


def _heads(witnesses: Sequence[Witness]) -> list[Witness]:
    """Returns the latest of each line that has the secrets, and the latest of each line if that has none."""
    lines = [
        [each for each in witnesses if each.record.line == line] for line in {each.record.line for each in witnesses}
    ]
    whole = [each for line in lines for each in [each for each in line if each.memory.sealed][:1]]
    return [*whole, *(line[0] for line in lines if not line[0].memory.sealed)]


def retired(record: Record, later: Record) -> list[str]:
    """Returns the parts in which `record` has a key that `later` has dropped."""
    ids = {part: {key.id for key in keys} for part, keys in later.keys.items()}
    return [part for part in _WORDS if part in ids and any(key.id not in ids[part] for key in record.keys[part])]


def _listed(parts: Collection[str]) -> str:
    return ", ".join(word for part, word in _WORDS.items() if part in parts)


def _with_trust_of(record: Record, later: Record) -> Record:
    taken = {name: getattr(later, name) for name in ("keys", "lineage", "rotation", "finished_rotations")}
    return replace(record, generation=max(record.generation, later.generation), **taken)


def _with_new_keys(record: Record, new: Mapping[str, Key]) -> Record:
    """This ends a rotation, too, whose keys would be of no use beside the new ones."""
    lineage = (record.signer(SERVER).without_secret(), *record.lineage) if SERVER in new else record.lineage
    keys: dict[str, tuple[Key, ...]] = {part: (new.get(part) or record.signer(part),) for part in PARTS}
    finished = (*record.finished_rotations, f"restore-{next(iter(new.values())).id[:12]}")
    return replace(record, keys=keys, lineage=lineage, rotation=Rotation(), finished_rotations=finished)


def _trusted_again(what: str) -> str:
    return (
        f"No later copy of the datastore can be read, so the snapshot's {what} are trusted again. "
        "Rotate, revoke or remove again any that you have ended since."
    )


def _heard(record: Record, witnesses: Sequence[Witness]) -> tuple[Record, list[str], dict[str, str]]:
    """Returns the record with the successors that survive, notes on those, and the cause of each that is lost."""
    notes, lost = [], {}
    for witness in _heads(witnesses):
        theirs, parts, source = rotation.at_rest(witness.record), retired(record, witness.record), witness.memory.source
        own_past, their_past = set(record.finished_rotations), set(theirs.finished_rotations)
        # A witness that has only missed a rotation lacks the keys because they are newer than its own.
        if not parts or their_past < own_past:
            continue
        if witness.memory.sealed and own_past <= their_past:
            record = _with_trust_of(record, theirs)
            notes.append(f"These stay retired, and their successors from {source} are in use: {_listed(parts)}.")
        elif witness.memory.sealed:
            lost.update(
                dict.fromkeys(parts, f"The snapshot and {source} have each had a rotation that the other lacks")
            )
        else:
            lost.update(dict.fromkeys(parts, f"Only {source} knows of a later rotation"))
    return record, notes, lost


def applied(was: Record, witnesses: Sequence[Witness], closed: str, new_key: Callable[[str, Record], Key]) -> Outcome:
    """`witnesses` come from `after`. `closed` names a later snapshot that no token at hand opens."""
    record, notes, lost = _heard(was, witnesses)
    if is_blind := bool(closed) and record.keys[TOKEN] == was.keys[TOKEN]:
        cause = f"The later snapshot {closed} has another token, so any secret may have been retired"
        lost = dict.fromkeys(_WORDS, cause)
    if lost:
        record = _with_new_keys(record, {part: new_key(part, record) for part in lost})
        notes.append(
            f"{'. '.join(dict.fromkeys(lost.values()))}. These are therefore new: {_listed(lost)}. Hand out new "
            "kubeconfigs, restart the pods that use the API, and run rotate_ca if you supply your own CAs."
        )
    # A new round restarts every kubelet, which then fetches new tokens for its pods.
    present = max(each.pod_token_round for each in (was, *(each.record for each in witnesses)))
    record = replace(record, pod_token_round=present + (SERVICE_ACCOUNT in lost))
    for witness in witnesses:
        if (data := witness.memory).revision or data.is_live:
            join_tokens = () if is_blind else data.join_tokens
            return Outcome(record, tuple(notes), join_tokens, data.members, witness.record, data.issued)
    unknown = "join tokens and nodes"
    own_line = [each.memory for each in witnesses if each.record.line == was.line]
    if not any(each.sealed for each in own_line):
        unknown = f"{'encryption key' if own_line else 'CAs, keys'}, token, kubeconfigs, {unknown}"
    notes.append(_trusted_again("nodes" if is_blind else unknown))
    return Outcome(record, tuple(notes), () if is_blind else None, None, was)


def bridge(old: Record, new: Record) -> Record:
    """Returns a record that reads what `old` has stored and writes as `new` does, like one in mid-rotation."""

    def keys(part: str) -> tuple[Key, ...]:
        return (*(key for key in old.keys[part] if key not in new.keys[part]), new.signer(part))

    parts = [part for part in PARTS if part != ETCD]
    return replace(
        new, keys={**new.keys, **{part: keys(part) for part in parts}}, rotation=Rotation("restore", step=SIGN)
    )
