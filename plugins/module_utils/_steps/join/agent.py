"""Bring an agent up to date. Each step here returns whether work is left for a later call."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.model import protocol, settings
from ..._core.model.findings import Kind
from ..._core.model.protocol import Request
from ..._core.model.record import Record
from ..._core.model.state import Confirmation
from ..._core.outcome import Change
from ..._core.pki import node_certificates
from ..._core.rules import admission, sources
from ..._core.rules.sources import Choice
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.remote import health
from ..._host.remote.join_client import JoinClient, WrongPinError
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching, hooks
from ..executor import Action, Report, Step, Then
from ..node import confirming, converge, standing, target
from ..node.gate import Gate
from ..node.wanted import Wanted
from . import certificate_order
from .enrolment import Contact
from .terms import Access, Terms

_UNSAVED = (
    "The cluster-wide settings differ from the cluster's, and were not saved: only a server saves them. "
    "Run site on a server too."
)


def _is_due(host: Host, node_state: NodeState, trust: Record) -> bool:
    return bool(node_certificates.due(node_state.node, trust, node_state.files, host.clock.now()))


def _confirm(node_state: NodeState, client: JoinClient, confirmation: Confirmation) -> None:
    client.ask(protocol.CONFIRM, Request(node_state.node, node_files.password(client.host), confirmation=confirmation))


def follow(host: Host, node_state: NodeState, view: View) -> None:
    """The caller, the sync service, holds the node lock."""
    node, client = node_state.node, fetching.join_client(host, node_state)
    certificates = node_certificates.kept(node, view.record, node_state.files)
    if _is_due(host, node_state, view.record):
        view, certificates = certificate_order.renewed(node_state, client)
    config = hooks.fitted(host, node, node_state.config, Wanted())
    revision = target.with_certificates(host, node, config, view, certificates)
    converge.apply_in_background(host, revision, server=False)
    _confirm(node_state, client, confirming.now(host))


@dataclass(frozen=True)
class _Update:
    host: Host
    wanted: Wanted
    terms: Terms
    urls: tuple[str, ...]
    node_state: NodeState
    connected: bool

    def _confirm(self) -> None:
        node_state = node_files.require(self.host)
        # The sync service confirms later if no server can note it now.
        with contextlib.suppress(UnreachableError):
            client = fetching.join_client(self.host, node_state, self.urls)
            _confirm(node_state, client, confirming.soon(self.host))

    def files(self, view: View, certificates: Mapping[str, str]) -> Step:
        host, node_state, saved = self.host, self.node_state, self.node_state.server_list
        was_server = any(each.name == node_state.node.name for each in saved.servers)
        # The server list is the sync service's to follow, for as long as it leads to a server.
        if (
            node_state.trust.epoch == view.record.epoch
            and set(saved.servers) & set(view.server_list.servers)
            and not was_server
        ):
            view = replace(view, server_list=saved)
        todo = converge.plan(host, target.of_agent(host, node_state, view, certificates, self.wanted))
        strict = self.connected and node_state.identity.complete and not todo.start
        todo = converge.with_hung_services(host, todo, has_cluster=strict)
        if self.terms.defer and todo.restart:
            return True
        yield converge.action(host, todo, Gate(self.terms.health_seconds, () if strict else health.NEED_CLUSTER))
        yield Then(lambda: hooks.after_rendering(host), lambda: hooks.after_rendering(host))
        if self.connected:
            yield Action(self._confirm)
        return False

    def certificates(self, view: View) -> Step:
        node, now = self.node_state.node, self.host.clock.now()
        current = node_certificates.kept(node, view.record, self.node_state.files)
        can_wait = not self.connected and node_certificates.lack_only_marks(node, view.record, current, now)
        if not self.wanted.renew and (can_wait or not _is_due(self.host, self.node_state, view.record)):
            return (yield from self.files(view, current))
        if self.terms.defer:
            return True
        client = fetching.join_client(self.host, self.node_state, self.urls)
        yield Then(
            lambda: self.files(*certificate_order.renewed(self.node_state, client)),
            lambda: self.files(
                view, dict.fromkeys(node_certificates.names(self.node_state.node, view.record), "renewed")
            ),
        )
        return False

    def shared_settings(self, view: View) -> Step:
        wanted, terms, trust = self.wanted, self.terms, view.record
        exclusive = terms.exclusive and wanted.settings is not None
        shared = settings.desired(trust, wanted.stated, whole=exclusive, keeps_addons=terms.keeps_addons)
        if shared == trust.settings or not terms.exclusive:
            return (yield from self.certificates(view))
        if terms.defer:
            return True

        def unsaved() -> Step:
            yield Report(warnings=[_UNSAVED])
            yield from self.certificates(view)

        def saved() -> Step:
            return self.certificates(replace(view, record=trust.changed(settings=shared)))

        yield Then(unsaved, saved if terms.follows_server else unsaved)
        return False


def _enrol_again(host: Host, wanted: Wanted, access: Access, terms: Terms, refusal: KeelError | None) -> Step:
    node_state = node_files.require(host)
    again = Change("join", f"the cluster again as {node_state.node.name}")

    def enrol() -> Step:
        if refusal is not None and not access.token:
            raise refusal
        contact = Contact(host, access)
        fetching.validate(node_state, contact.cluster)
        view, certificates = contact.enrol_agent(node_state.node, wanted)
        if refusal is None and not _is_due(host, node_state, view.record):
            # A restore has kept the CAs, so nothing needs to restart.
            certificates = node_certificates.kept(node_state.node, view.record, node_state.files)
        yield again
        yield Report(fetching.return_values(node_state, Choice(sources.JOIN_SERVER, view)))
        yield from _Update(host, wanted, terms, access.urls, node_state, connected=True).files(view, certificates)

    def expected() -> Step:
        yield from (again, Change("write", layout.CURRENT))
        for name in units.names(node_state.node, node_state.trust.settings):
            if name in (units.KUBELET, units.PROXY) and (refusal or wanted.renew or wanted.upgrade):
                yield Change("restart", units.service(name))

    yield Then(enrol, expected)


def _has_lost_its_name(host: Host, node_state: NodeState, access: Access) -> bool:
    is_current = node_state.identity.complete and node_state.trust.epoch >= access.epoch
    return is_current and standing.of(host, node_state, access.urls) in (Kind.FORGOTTEN, Kind.REPLACED)


def update(
    host: Host, wanted: Wanted, access: Access, terms: Terms, node_state: NodeState, choice: Choice[View] | None
) -> Step:
    refusal: KeelError | None = None
    try:
        # A node whose name was freed has revoked certificates, with which no service would pass its gate.
        if not node_files.password(host) or (access.token and _has_lost_its_name(host, node_state, access)):
            refusal = admission.unknown_node(node_state.node.name)
        # After a restore, the servers that it knows may be those of the epoch that has ended.
        elif node_state.trust.epoch >= access.epoch:
            choice = choice or fetching.fetch(host, node_state, access.urls)
            yield Report(fetching.return_values(node_state, choice))
            work = _Update(host, wanted, terms, access.urls, node_state, connected=choice.source != sources.DISK)
            return (yield from work.shared_settings(choice.answer))
    except (RefusedError, WrongPinError) as error:
        if isinstance(error, RefusedError) and error.code != protocol.UNKNOWN_NODE:
            raise
        refusal = error
    except UnreachableError as error:
        raise KeelError(f"Its certificates cannot be renewed: {error}. Run again when a server answers.") from None
    if not terms.defer:
        yield from _enrol_again(host, wanted, access, terms, refusal)
    return terms.defer
