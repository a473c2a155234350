"""The join protocol: its routes, messages and limits."""

from __future__ import annotations

from dataclasses import dataclass, field

from .record import Record
from .state import Confirmation, Directory, Peer

CA = "/v1/ca"
CLUSTER = "/v1/cluster"
BOOTSTRAP = "/v1/bootstrap"
CERTIFICATES = "/v1/certificates"
CONFIRM = "/v1/confirm"
REACH = "/v1/reach"

# Names the machine that asks, so that a join server can tell its own host behind a VIP.
MACHINE_HEADER = "Kubekeel-Machine"

MAX_REQUEST = 64 * 1024
MAX_ANSWER = 4 * 1024 * 1024

# Refusals that say nothing about the request, so that another server may be tried.
UNAVAILABLE, OWN_NODE, THROTTLED = PASSING = ("unavailable", "own_node", "throttled")
MALFORMED, UNKNOWN_NODE, NAME_TAKEN = "malformed", "unknown_node", "name_taken"


@dataclass(frozen=True)
class Request:
    node: Peer
    password: str = field(repr=False)
    token: str = field(default="", repr=False)
    # A server asks to have its name bound, and not just for the record.
    enrol: bool = False
    # By leaf name.
    signing_requests: dict[str, str] = field(default_factory=dict)
    confirmation: Confirmation = field(default_factory=lambda: Confirmation(0, 0))


@dataclass(frozen=True)
class Answer:
    # `datastore` or `disk`.
    source: str
    trust: Record
    directory: Directory
    # Only for a server.
    sealed: str = ""
    # By leaf name.
    certificates: dict[str, str] = field(default_factory=dict)
    # The asking server's etcd ports that this one cannot connect to.
    unreached: tuple[int, ...] = ()


@dataclass(frozen=True)
class Refusal:
    code: str
    message: str
