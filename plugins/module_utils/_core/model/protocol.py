from __future__ import annotations

from dataclasses import dataclass, field
from http import HTTPStatus

from .record import Record
from .state import Confirmation, Peer, ServerList

CA = "/v1/ca"
CLUSTER = "/v1/cluster"
BOOTSTRAP = "/v1/bootstrap"
CERTIFICATES = "/v1/certificates"
CONFIRM = "/v1/confirm"
MEMBER = "/v1/member"
LEAVE = "/v1/leave"
REACH = "/v1/reach"
EXPECT = "/v1/expect"
HOLD, RELEASE = "/v1/hold", "/v1/release"
POD_RULES = "/v1/pod-rules"
TURN, OFFER, FILE = "/v1/turn", "/v1/offer", "/v1/file"
# A server's own API server asks here about a revoked certificate, and only to get a refusal in words.
REVOKED = "/v1/revoked"
# These two never change, and carry no JSON, so that an agent of any release can reach the cluster's package.
PACKAGE, PACKAGE_DIGEST = "/v1/package", "/v1/package.sha256"
# Only this route is in plain HTTP. HAProxy would take a status from 500 on for a fault of the join server itself.
READY, NOT_READY, PORT_CLOSED = "/readyz", HTTPStatus.FAILED_DEPENDENCY, HTTPStatus.GONE

# This header lets a join server recognise its own host behind a VIP.
MACHINE_HEADER = "Kubekeel-Machine"

MAX_REQUEST = 64 * 1024
# Agents hold every later package to this limit too.
MAX_ANSWER = 16 * 1024 * 1024

# These refusals say nothing about the request, so another server may be tried.
UNAVAILABLE, OWN_NODE, THROTTLED = PASSING = ("unavailable", "own_node", "throttled")
MALFORMED, UNKNOWN_NODE, NAME_TAKEN = "malformed", "unknown_node", "name_taken"
NO_RANGE, NO_ROUTE = "no_range", "no_route"


@dataclass(frozen=True)
class Request:
    KIND = "request"

    node: Peer
    password: str = field(repr=False)
    token: str = field(default="", repr=False)
    # A server asks to have its name bound, and not just for the record.
    enrol: bool = False
    # The keys are leaf names, as in the answer's certificates.
    signing_requests: dict[str, str] = field(default_factory=dict)
    confirmation: Confirmation = field(default_factory=lambda: Confirmation(0, 0))
    # An agent of an earlier release would renew a certificate with marks again and again.
    takes_marks: bool = False


@dataclass(frozen=True)
class Answer:
    KIND = "answer"

    # The source is `datastore` or `disk`.
    source: str
    trust: Record
    directory: ServerList
    # Only a server gets the sealed record.
    sealed: str = ""
    certificates: dict[str, str] = field(default_factory=dict)
    # The answering server cannot connect to these etcd ports of the asking one.
    unreached: tuple[int, ...] = ()
    # While this is set, an agent asks once whether it is to upgrade itself.
    rollout: str = ""


@dataclass(frozen=True)
class Refusal:
    KIND = "refusal"

    code: str
    message: str
