"""End what a node can prove itself with, whenever its name is freed or passes to another machine."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..._core.errors import KeelError
from ..._core.model.record import Record
from ..._core.model.state import Peer
from ..._core.prose import first_few
from ..._core.revocation import marks, rules
from ..._core.revocation.section import NODE, SERIAL, UNMARKED
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host

_ATTEMPTS = 20


def outdated_servers(store: Datastore, view: View, but: Collection[str] = ()) -> list[str]:
    """Such a server enforces no revocation, and cannot read a record that has one."""
    confirmed = store.confirmations()
    names = (server.name for server in view.server_list.servers if server.name not in but)
    return [name for name in names if name in confirmed and not confirmed[name].has_marks]


def outdated_members(store: Datastore, but: Collection[str]) -> list[str]:
    """The kube-proxy of each of these still uses a certificate that names no node."""
    return [name for name, each in store.confirmations().items() if not each.has_marks and name not in but]


def needs_marks(record: Record, node: Peer) -> bool:
    """Tells if the certificates that an earlier release asks for would be revoked from the start."""
    return bool(rules.find(record, NODE, node.name) or rules.find(record, UNMARKED, marks.PROXY))


def revoked(host: Host, store: Datastore, record: Record, node: Peer) -> Record:
    now, confirmation = host.clock.now(), store.confirmations().get(node.name)
    expires, serials = (confirmation.expires, confirmation.etcd_serials) if confirmation else (0, ())
    by_name = rules.new(record, NODE, node.name, now, expires, tuple(filter(None, node.ips)))
    member = store.member(node.name)[0]
    ended = [replace(by_name, ticket=member.ticket if member else "")]
    ended += [rules.new(record, SERIAL, serial, now, expires) for serial in serials]
    if not rules.find(record, UNMARKED, marks.PROXY) and not outdated_members(store, [node.name]):
        ended.append(rules.new(record, UNMARKED, marks.PROXY, now))
    return rules.added(record, ended)


def parted(host: Host, store: Datastore, view: View, node: Peer) -> Record:
    """Returns the record as it is if a server that stays could not read a revocation."""
    return view.record if outdated_servers(store, view, [node.name]) else revoked(host, store, view.record, node)


def free(host: Host, store: Datastore, node: Peer, revision: int | None = None, *, answered: bool = False) -> None:
    """Frees the name and revokes its certificates in one write, unless the member has changed since `revision`."""
    for _ in range(_ATTEMPTS):
        view, (member, found) = store.view(), store.member(node.name)
        if revision not in (None, found):
            return
        record = parted(host, store, view, node)
        if node.is_server and member is not None and record != view.record:
            record = rules.with_exposure(record, node.name, answered=answered)
        if store.free(node.name, found, view, record, departs=member is not None and member.is_ephemeral):
            return
    raise KeelError("Other runs keep changing the bootstrap record. Run again when they have finished.")


def shortcomings(store: Datastore, view: View, leaving: Sequence[Peer]) -> list[str]:
    """Warns of what a node of an earlier release keeps from being revoked."""
    names = [node.name for node in leaving]
    again = f"Run site, and then revoke with keel_revoke={','.join(f'node:{name}' for name in names)}."
    if names and (servers := outdated_servers(store, view, names)):
        return [f"No certificate is revoked, because an earlier release runs on {', '.join(servers)}. {again}"]
    others = outdated_members(store, names)
    if names and others and not rules.find(view.record, UNMARKED, marks.PROXY):
        return [
            f"A kube-proxy certificate from an earlier release still works, because {first_few(others, 20)} uses one "
            f"that looks the same. It reads Nodes and Services. {again}"
        ]
    return []
