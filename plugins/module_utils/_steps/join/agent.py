"""Join an agent to its cluster, or bring one that has joined up to date."""

from __future__ import annotations

import contextlib
import functools
import time
from dataclasses import replace

from ..._core import layout
from ..._core.components import render, units
from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.model import protocol, settings, tokens
from ..._core.model.protocol import Answer, Request
from ..._core.model.record import Record
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import Confirmation, Peer
from ..._core.outcome import Change, Outcome
from ..._core.pki import leaves, node_certificates, pki
from ..._core.rules import sources
from ..._core.rules.sources import Choice
from ..._host.etcd.datastore import View
from ..._host.remote import health
from ..._host.remote.join_client import JoinClient, WrongPinError
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching
from ..node import confirming, converge, node_request
from ..node.node_request import NodeRequest
from . import enrolment


class _Order:
    """New keys, which stay here, and the request for their certificates."""

    def __init__(self, node: Peer, token: str = "") -> None:
        self._keys = {leaf: pki.new_key() for leaf in leaves.of(node, ClusterSettings())}
        requests = {leaf.name: pki.signing_request(key) for leaf, key in self._keys.items()}
        self.request = Request(node, node_files.password(create=True), token, signing_requests=requests)

    def validate(self, answer: Answer, own: NodeState | None = None) -> None:
        if own is not None:
            fetching.validate(own, answer)
        if missing := [leaf.name for leaf in self._keys if leaf.name not in answer.certificates]:
            raise UnreachableError(f"it runs an earlier release, which does not sign {', '.join(missing)}")

    def filled(self, answer: Answer) -> tuple[View, dict[str, str]]:
        files = {}
        for leaf, key in self._keys.items():
            files[node_certificates.key_file(leaf)] = key
            files[node_certificates.certificate_file(leaf)] = answer.certificates[leaf.name]
        return View(answer.trust, answer.directory), files


def _admitted(request: NodeRequest, node: Peer, own: NodeState | None) -> tuple[View, dict[str, str]]:
    client, answer = enrolment.ask(request, enrolment.client(request), protocol.CLUSTER)
    if own is None:
        enrolment.check_fit(request, node, answer)
    else:
        fetching.validate(own, answer)
    order = _Order(node, tokens.parse(request.token).secret)
    return order.filled(enrolment.ask(request, client, protocol.CERTIFICATES, order.request, order.validate)[1])


def enrol(request: NodeRequest, node: Peer) -> tuple[NodeState, Choice[View]]:
    view, issued = _admitted(request, node, None)
    return enrolment.record_identity(request, node, view, issued), Choice(sources.JOIN_SERVER, view)


def _is_due(own: NodeState, trust: Record) -> bool:
    return bool(node_certificates.due(own.node, trust, own.files, time.time()))


def _renewed(own: NodeState, client: JoinClient) -> tuple[View, dict[str, str]]:
    order = _Order(own.node)
    return order.filled(client.ask(protocol.CERTIFICATES, order.request, functools.partial(order.validate, own=own))[1])


def _confirm(own: NodeState, client: JoinClient, confirmation: Confirmation) -> None:
    client.ask(protocol.CONFIRM, Request(own.node, node_files.password(), confirmation=confirmation))


def follow(own: NodeState, client: JoinClient, view: View) -> None:
    """For the sync service. The caller holds the node lock."""
    held = node_certificates.kept(own.node, view.record, own.files)
    if _is_due(own, view.record):
        view, held = _renewed(own, client)
    converge.apply_in_background(render.render(enrolment.node_spec(own.node, own.config, view), held), server=False)
    _confirm(own, client, confirming.now())


def _update(
    request: NodeRequest, own: NodeState, choice: Choice[View], issued: dict[str, str], *, dry_run: bool
) -> Outcome:
    view, client = choice.answer, fetching.join_client(own, request.all_urls)
    values = fetching.report(own, choice)
    pending = Outcome(values={**values, "pending": True})
    trust = view.record
    shared = settings.desired(
        trust.name, trust.settings, request.given or {}, whole=request.whole and request.given is not None
    )
    if shared != trust.settings and request.whole:
        # A server is about to save them.
        if request.defer:
            return pending
        view = replace(view, record=trust.changed(settings=shared)) if dry_run else view
    held = issued or node_certificates.kept(own.node, trust, own.files)
    if not issued and (request.renew or _is_due(own, view.record)):
        if request.defer:
            return pending
        view, held = (view, dict.fromkeys(held, "renewed")) if dry_run else _renewed(own, client)
    # The server list is the sync service's to follow, for as long as it leads to a server.
    if own.trust.epoch == trust.epoch and set(own.directory.servers) & set(view.directory.servers):
        view = replace(view, directory=own.directory)
    config = node_request.node_config(request, own.node, own.config)
    todo = converge.plan(render.render(enrolment.node_spec(own.node, config, view), held))
    if request.defer and todo.restart:
        return pending
    if not dry_run:
        connected = choice.source != sources.DISK
        converge.apply(todo, () if connected and own.identity.complete and not todo.start else health.NEED_CLUSTER)
        if connected:
            # The sync service confirms later if no server can note it now.
            with contextlib.suppress(UnreachableError):
                _confirm(own, fetching.join_client(node_files.require(), request.all_urls), confirming.soon())
    return Outcome(todo.changes(), values)


def update(request: NodeRequest, own: NodeState, choice: Choice[View] | None, *, dry_run: bool) -> Outcome:
    try:
        # After a restore, the servers that it knows may be those of the epoch that has ended.
        if own.trust.epoch >= request.epoch:
            choice = choice or fetching.fetch(own, fetching.join_client(own, request.all_urls))
            return _update(request, own, choice, {}, dry_run=dry_run)
    except (RefusedError, WrongPinError) as error:
        forgotten = isinstance(error, WrongPinError) or error.code == protocol.UNKNOWN_NODE
        if not forgotten or not (request.defer or request.token or dry_run):
            raise
    except UnreachableError as error:
        raise KeelError(f"Its certificates cannot be renewed: {error}. Run again when a server answers.") from None
    if request.defer:
        return Outcome(values={"pending": True})
    again = Change("join", f"the cluster again as {own.node.name}")
    if dry_run:
        clients = [name for name in units.names(own.node, own.trust.settings) if name in (units.KUBELET, units.PROXY)]
        restarts = (Change("restart", units.service(name)) for name in clients)
        return Outcome((again, Change("write", layout.CURRENT), *restarts), {"pending": False})
    own = node_files.require()
    view, issued = _admitted(request, own.node, own)
    outcome = _update(request, own, Choice(sources.JOIN_SERVER, view), issued, dry_run=False)
    return replace(outcome, changes=(again, *outcome.changes))
