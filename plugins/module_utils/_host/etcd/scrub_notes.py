"""A scrub of retired data notes its progress in etcd, so that any run can resume it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._core.model.record import Record
from ..._core.rules import retirement
from ..._core.rules.membership import EtcdMember
from .client import Etcd

# Every member is scrubbed up to the record generation in this key.
SCRUBBED = "/kubekeel/scrubbed"
# Keys below this hold the log index at which a scrub began and, below that, each finished member.
SCRUBBING = "/kubekeel/scrubbing/"


@dataclass(frozen=True)
class ScrubNotes:
    etcd: Etcd
    record: Record

    @property
    def _generation(self) -> int:
        return retirement.generation_to_scrub(self.record)

    @property
    def _key(self) -> str:
        # A restore starts another log, in which an earlier position means nothing.
        return f"{SCRUBBING}{self.record.epoch}-{self._generation}"

    def is_open(self) -> bool:
        entry = self.etcd.read(SCRUBBED).get(SCRUBBED)
        return self._generation > (int(entry.value) if entry else 0)

    def left(self, members: Sequence[EtcdMember]) -> list[EtcdMember]:
        """Members count by id, since a new or replaced one may have copied an unscrubbed log."""
        done = self.etcd.read(SCRUBBING)
        return [each for each in members if f"{self._key}/{each.id}" not in done] if self.is_open() else []

    def begin(self, log_index: int) -> int:
        """Returns the first member's position, so that all have the same goal. It always makes a new revision."""
        entry = self.etcd.read(self._key).get(self._key)
        value = entry.value if entry else str(log_index)
        self.etcd.write({self._key: value})
        return int(value)

    def note_done(self, member: EtcdMember, members: Sequence[EtcdMember]) -> None:
        """The caller holds the cluster lock, so that no member joins meanwhile."""
        if any(each.id != member.id for each in self.left(members)):
            self.etcd.write({f"{self._key}/{member.id}": ""})
        else:
            self.etcd.write({**dict.fromkeys(self.etcd.read(SCRUBBING)), SCRUBBED: str(self._generation)})
