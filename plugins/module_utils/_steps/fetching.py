from __future__ import annotations

import contextlib
import functools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._core import formats, layout
from .._core.errors import KeelError, RefusedError, UnreachableError
from .._core.model import protocol
from .._core.model.protocol import Answer, Request
from .._core.model.record import SERVER, Record
from .._core.pki import sealing
from .._core.rules import sources
from .._core.rules.membership import NotYetError
from .._core.rules.sources import Choice
from .._host.etcd import datastore
from .._host.etcd.client import Endpoint
from .._host.etcd.datastore import Datastore, View
from .._host.etcd.members import Members
from .._host.host import Host
from .._host.linux import facts
from .._host.remote.join_client import JoinClient
from .._host.store import node_files
from .._host.store.node_files import NodeState


def join_client(host: Host, node_state: NodeState, extra_urls: Sequence[str] = ()) -> JoinClient:
    servers = node_state.server_list.servers
    # Each node begins at a server of its own, which spreads the load.
    turn = zlib.crc32(node_state.node.name.encode()) % max(len(servers), 1)
    server_list = replace(node_state.server_list, servers=servers[turn:] + servers[:turn])
    urls = sources.join_urls(server_list, [*extra_urls, *node_state.config.join_urls], facts.local_names(host))
    return JoinClient(host, urls, authorities=node_state.trust.server_bundle())


def program_client(host: Host, node_state: NodeState) -> JoinClient:
    """The root above a supplied CA is not trusted here, or any sibling CA could have this host run its code."""
    return replace(join_client(host, node_state), authorities=node_state.trust.client_bundle(SERVER))


def validate_record(node_state: NodeState, record: Record) -> None:
    sources.validate(node_state.identity, node_state.trust.version, record.cluster_id, record.version)


def validate(node_state: NodeState, answer: Answer) -> None:
    validate_record(node_state, answer.trust)


def cached(node_state: NodeState) -> View:
    record = sealing.unseal(node_state.sealed, node_state.tokens) if node_state.node.is_server else node_state.trust
    return View(record, node_state.server_list, node_state.sealed)


@contextlib.contextmanager
def through(host: Host, node_state: NodeState, endpoints: Sequence[Endpoint]) -> Iterator[Datastore]:
    with contextlib.closing(host.etcd.connect(endpoints)) as etcd:
        yield Datastore(etcd, node_state.tokens)


def _from_etcd(host: Host, node_state: NodeState, source: str) -> View:
    with through(host, node_state, [datastore.LOCAL if source == sources.DATASTORE else datastore.BALANCED]) as store:
        view = store.view()
    validate_record(node_state, view.record)
    return view


def _from_join_server(node_state: NodeState, client: JoinClient, tokens: Sequence[str]) -> View:
    check = functools.partial(validate, node_state)
    if tokens:
        request = Request(node_state.node, node_files.password(client.host), tokens[0])
        try:
            answer = client.ask(protocol.BOOTSTRAP, request, check)[1]
        except RefusedError:
            # The token that it learnt last may have been rolled back since.
            if len(set(tokens)) == 1:
                raise
            return _from_join_server(node_state, client, tokens[1:])
        record = sealing.unseal(answer.sealed, tokens)
    else:
        answer = client.ask(protocol.CLUSTER, None, check)[1]
        record = answer.trust
    # Server lists carry no version, so one from another disk is no better than our own.
    server_list = answer.directory if answer.source == sources.DATASTORE else node_state.server_list
    return View(record, server_list, answer.sealed, rollout=answer.rollout)


def fetch(host: Host, node_state: NodeState, urls: Sequence[str] = (), tokens: Sequence[str] = ()) -> Choice[View]:
    """Without `tokens`, a join server gives only the record's public part."""

    def ask(source: str) -> View:
        if source == sources.JOIN_SERVER:
            return _from_join_server(node_state, join_client(host, node_state, urls), tokens)
        return cached(node_state) if source == sources.DISK else _from_etcd(host, node_state, source)

    return sources.first(sources.order(node_state.node, joined=True), ask)


def return_values(node_state: NodeState, choice: Choice[View]) -> dict[str, Any]:
    record = choice.answer.record
    return {
        "source": choice.source,
        "passed_over": formats.plain(choice.passed_over),
        "node_name": node_state.node.name,
        "node_ip": node_state.node.ip,
        "cluster_name": record.name,
        "cluster_id": record.cluster_id,
        "epoch": record.epoch,
        "generation": record.generation,
        "pending": False,
    }


def endpoints(node_state: NodeState, *known: View) -> list[Endpoint]:
    found = [datastore.LOCAL] if node_state.node.has_etcd else []
    for server_list in (*(view.server_list for view in known), node_state.server_list):
        found += [each for each in datastore.direct(server_list) if each[0] != node_state.node.ip]
    return found


def connected(host: Host, node_state: NodeState, *known: View) -> contextlib.AbstractContextManager[Datastore]:
    return through(host, node_state, endpoints(node_state, *known))


@contextlib.contextmanager
def cluster(host: Host, seconds: float = 20) -> Iterator[tuple[NodeState, Datastore, View]]:
    node_state = node_files.require_server(host)
    with connected(host, node_state) as store:
        try:
            view = host.clock.retry(store.view, UnreachableError, seconds)
        except UnreachableError as error:
            raise KeelError.unchanged(
                f"The datastore cannot be reached: {error}.",
                "Start a majority of the etcd hosts; the status playbook shows which are down.",
            ) from None
        validate_record(node_state, view.record)
        yield node_state, store, view


def etcd_members(host: Host, view: View) -> Members:
    ips = [server.ip for server in view.server_list.etcd]
    # The only member may be on this host, which may have lost its address.
    return host.etcd.members([*ips, layout.LOOPBACK] if len(ips) == 1 else ips)


def leader_last(host: Host, view: View, names: list[str]) -> list[str]:
    """etcd drops a write that meets a handover of leadership. In this order a round of restarts has only one."""
    with contextlib.suppress(NotYetError):
        leaders = [each.name for each in etcd_members(host, view).probed() if each.leader]
        return sorted(names, key=lambda name: name in leaders)
    return names
