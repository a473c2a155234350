"""The record's sections on what is revoked, and on which keys a removed server has known."""

from __future__ import annotations

from dataclasses import dataclass

# A revocation is of one id, a person's name, a node's name, a user's certificates that carry neither an id nor a
# node's name, or the serial number of a certificate for etcd.
ID, USER, NODE, UNMARKED, SERIAL = "id", "user", "node", "unmarked", "serial"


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

    @property
    def label(self) -> str:
        return f"{self.kind}:{self.name}"


@dataclass(frozen=True)
class Exposure:
    server: str
    # These are the ids of all keys at the time of its removal.
    keys: tuple[str, ...]
    # Only a host that answered the run that removed it is cleared by its reset.
    answered: bool = False
