"""Get the record from the first source that answers."""

from __future__ import annotations

import contextlib
import functools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._core import formats
from .._core.errors import KeelError, RefusedError, UnreachableError
from .._core.model import protocol
from .._core.model.protocol import Answer, Request
from .._core.pki import sealing
from .._core.rules import sources
from .._core.rules.sources import Choice
from .._host.etcd import datastore
from .._host.etcd.datastore import Datastore, View
from .._host.etcd.members import Members
from .._host.linux import commands, system
from .._host.remote.join_client import JoinClient
from .._host.store import node_files
from .._host.store.node_files import NodeState


def join_client(own: NodeState, extra_urls: Sequence[str] = ()) -> JoinClient:
    servers = own.directory.servers
    # Each node begins at a server of its own, which spreads the load.
    turn = zlib.crc32(own.node.name.encode()) % max(len(servers), 1)
    directory = replace(own.directory, servers=servers[turn:] + servers[:turn])
    urls = sources.join_urls(directory, [*extra_urls, *own.config.join_urls], system.own_names())
    return JoinClient(urls, authorities=own.trust.server_bundle())


def validate(own: NodeState, answer: Answer) -> None:
    sources.validate(own.identity, own.trust.version, answer.trust.cluster_id, answer.trust.version)


def cached(own: NodeState) -> View:
    record = sealing.unseal(own.sealed, own.tokens) if own.node.is_server else own.trust
    return View(record, own.directory, own.sealed)


def _from_etcd(own: NodeState, source: str) -> View:
    store = Datastore([datastore.OWN if source == sources.DATASTORE else datastore.BALANCED], own.tokens)
    with contextlib.closing(store.etcd):
        view = store.view()
    sources.validate(own.identity, own.trust.version, view.record.cluster_id, view.record.version)
    return view


def _from_join_server(own: NodeState, client: JoinClient, tokens: Sequence[str]) -> View:
    check = functools.partial(validate, own)
    if tokens:
        try:
            answer = client.ask(protocol.BOOTSTRAP, Request(own.node, node_files.password(), tokens[0]), check)[1]
        except RefusedError:
            # The token that it learnt last may have been rolled back since.
            if len(set(tokens)) == 1:
                raise
            return _from_join_server(own, client, tokens[1:])
        record = sealing.unseal(answer.sealed, tokens)
    else:
        answer = client.ask(protocol.CLUSTER, None, check)[1]
        record = answer.trust
    # Server lists carry no version, so one from another disk is no better than our own.
    return View(record, answer.directory if answer.source == sources.DATASTORE else own.directory, answer.sealed)


def fetch(own: NodeState, client: JoinClient, tokens: Sequence[str] = ()) -> Choice[View]:
    """Without `tokens`, a join server gives only the record's public part."""

    def ask(source: str) -> View:
        if source == sources.JOIN_SERVER:
            return _from_join_server(own, client, tokens)
        return cached(own) if source == sources.DISK else _from_etcd(own, source)

    return sources.first(sources.order(own.node, joined=True), ask)


def report(own: NodeState, choice: Choice[View]) -> dict[str, Any]:
    record = choice.answer.record
    return {
        "source": choice.source,
        "passed_over": formats.plain(choice.passed_over),
        "node_name": own.node.name,
        "node_ip": own.node.ip,
        "cluster_name": record.name,
        "cluster_id": record.cluster_id,
        "epoch": record.epoch,
        "generation": record.generation,
        "pending": False,
    }


@contextlib.contextmanager
def connected(own: NodeState, *known: View) -> Iterator[Datastore]:
    """The datastore by any way that works, for a server that must write to it."""
    endpoints = [datastore.OWN] if own.node.has_etcd else []
    for directory in (*(view.directory for view in known), own.directory):
        endpoints += [each for each in datastore.direct(directory) if each[0] != own.node.ip]
    store = Datastore(endpoints, own.tokens)
    with contextlib.closing(store.etcd):
        yield store


@contextlib.contextmanager
def cluster(seconds: float = 20) -> Iterator[tuple[NodeState, Datastore, View]]:
    """For the steps that act on the whole cluster, from any one server."""
    own = node_files.require_server()
    with connected(own) as store:
        try:
            view = commands.retry(store.view, UnreachableError, seconds)
        except UnreachableError as error:
            raise KeelError.unchanged(
                f"The datastore cannot be reached: {error}.",
                "Start a majority of the etcd hosts; the status playbook shows which are down.",
            ) from None
        sources.validate(own.identity, own.trust.version, view.record.cluster_id, view.record.version)
        yield own, store, view


def etcd_members(view: View) -> Members:
    return Members([server.ip for server in view.directory.etcd])
