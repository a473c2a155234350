"""The record's sections on what is revoked, and on which keys a removed server has known."""

from __future__ import annotations

from dataclasses import dataclass, field

from .. import formats

# A revocation is of one id, a person's name, a node's name, a user's certificates that carry neither an id nor a
# node's name, or the serial number of a certificate for etcd.
ID, USER, NODE, UNMARKED, SERIAL = "id", "user", "node", "unmarked", "serial"
# One revocation of this kind stands for all the ephemeral nodes that have gone.
TICKETS = "tickets"
_IN_RECORD_3 = {formats.SINCE: {"record": 3, "answer": 1}}


@dataclass(frozen=True)
class Revocation:
    kind: str
    name: str
    # This time only rises for one name. A certificate that is issued to the name afterwards carries it.
    at: int
    # Every such certificate has expired by this time. It is 0 where nobody knows.
    expires: int
    # These are the beginnings of the ids of the CAs that can have signed one.
    authorities: tuple[str, ...]
    # A node had these addresses.
    ips: tuple[str, ...] = ()
    # No certificate that this revokes lacks a ticket, or has a later one than this.
    ticket: str = field(default="", metadata=_IN_RECORD_3)
    # Of the kind TICKETS: the tickets up to that one which still hold.
    spared: tuple[str, ...] = field(default=(), metadata=_IN_RECORD_3)

    @property
    def label(self) -> str:
        return f"{self.kind}:{self.name}"

    def ends(self, ticket: str) -> bool:
        return self.kind == TICKETS and "" < ticket <= self.ticket and ticket not in self.spared


@dataclass(frozen=True)
class Exposure:
    server: str
    # These are the ids of all keys at the time of its removal.
    keys: tuple[str, ...]
    # Only a host that answered the run that removed it is cleared by its reset.
    answered: bool = False
