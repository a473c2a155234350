"""What a join server does for ephemeral agents. The mark is in the member's entry, which only its password reaches."""

from __future__ import annotations

from dataclasses import replace

from ..._core.errors import RefusedError, UnreachableError
from ..._core.model import protocol, tokens
from ..._core.model.protocol import Request
from ..._core.model.record import Record
from ..._core.model.state import Member
from ..._core.revocation import tickets
from ..._core.rules import admission
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..revocation import nodes

_ATTEMPTS = 5


def new(host: Host, store: Datastore, request: Request, earlier: Member | None, record: Record) -> Member:
    """A machine keeps its ticket, or its lack of one, for as long as it is a member."""
    node, now, is_ephemeral = request.node, host.clock.now(), request.confirmation.is_ephemeral
    if node.name in store.departed():
        raise UnreachableError(f"it is still deleting the objects of the last node named {node.name}")
    member = Member(node, tokens.digest(request.password), int(now))
    if node.is_server:
        return member
    if earlier is not None and admission.owns(request, earlier):
        return replace(member, is_ephemeral=is_ephemeral, ticket=earlier.ticket)
    return replace(member, is_ephemeral=True, ticket=tickets.new(record, now)) if is_ephemeral else member


def ticket(store: Datastore, request: Request) -> str:
    """A node that was removed a moment ago must not get a certificate without its ticket, which would outlast it."""
    member = store.member(request.node.name)[0]
    if member is None or not admission.owns(request, member):
        raise admission.unknown_node(request.node.name)
    return member.ticket


def mark(store: Datastore, request: Request) -> None:
    """Takes the mark from the settings that the node confirms."""
    for _ in range(_ATTEMPTS):
        member, revision = store.member(request.node.name)
        if member is None or not admission.owns(request, member):
            return
        marked = replace(member, is_ephemeral=request.confirmation.is_ephemeral and not member.node.is_server)
        if marked == member or store.save_member(marked, revision):
            return
    raise UnreachableError("the member keeps changing")


def leave(host: Host, store: Datastore, request: Request) -> None:
    member, revision = store.member(request.node.name)
    if member is None or not admission.owns(request, member):
        raise admission.unknown_node(request.node.name)
    if not member.is_ephemeral:
        raise RefusedError(protocol.MALFORMED, "Only an ephemeral agent leaves by itself. Use remove_node.")
    nodes.free(host, store, member.node, revision)
