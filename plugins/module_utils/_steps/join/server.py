"""Bring a server up to date. Each step here returns whether work is left for a later call."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

from ..._core import layout
from ..._core.components import render, units
from ..._core.components.delta import Delta
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import settings, tokens
from ..._core.model.record import Record
from ..._core.model.state import Member
from ..._core.outcome import Change
from ..._core.pki import sealing, trial
from ..._core.rules import admission, sources
from ..._core.rules.sources import Choice
from ..._host.etcd import etcd_start
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import health
from ..._host.store import node_files, revisions
from ..._host.store.node_files import NodeState
from .. import fetching, safety
from ..cluster import join_requests
from ..executor import Action, Report, Step, Then, change
from ..node import confirming, converge, target
from ..node.node_request import NodeRequest
from . import etcd_member


def _with_settings(request: NodeRequest, record: Record) -> Record:
    if request.settings is None:
        return record
    shared = settings.desired(record.name, record.settings, request.settings, whole=request.exclusive)
    return record if shared == record.settings else record.changed(settings=shared)


@dataclass(frozen=True)
class _Update:
    """With the datastore at hand."""

    host: Host
    request: NodeRequest
    node_state: NodeState
    store: Datastore

    def _target(self, view: View) -> Revision:
        # The server list is the sync service's to follow; writing it here would make `changed` a matter of timing.
        if self.node_state.identity.complete:
            view = replace(view, server_list=self.node_state.server_list)
        return target.of_server(self.host, self.node_state, view, self.request)

    def _bind_name(self) -> None:
        node, store = self.node_state.node, self.store
        while True:
            member, revision = store.member(node.name)
            if member is not None:
                return
            digest = tokens.digest(node_files.password(self.host))
            store.bind(Member(node, digest, int(self.host.clock.now())), revision, store.view())

    def _take_place(self, view: View, revision: Revision) -> Step:
        """Its name, its vote in etcd and its entry among the servers: whichever of them it lacks."""
        host, node, retry = self.host, self.node_state.node, self.host.clock.retry
        member = self.store.member(node.name)[0]
        if member is None:
            yield Action(lambda: retry(self._bind_name, UnreachableError, 30))
        elif not tokens.matches(node_files.password(host), member.password_digest):
            raise admission.name_taken(member)
        members = fetching.etcd_members(host, view)
        if node.has_etcd and not etcd_member.is_member(host, node, members):
            if revision.files != self.node_state.files:
                yield Action(lambda: revisions.switch(host, revision.files))
            identity = self.node_state.identity
            yield change("add", f"{node.name} to etcd", etcd_member.run, host, identity, self.store, members)
            api = units.service(units.APISERVER)
            if host.systemd.statuses([api])[api].active:
                # It has been without its etcd, and would wait up to two minutes before it tried again.
                yield change("restart", api, converge.restart, host, units.APISERVER)
        if member is None or node not in view.server_list.servers:
            yield change(
                "list",
                f"{node.name} as a server",
                lambda: retry(lambda: self.store.announce(node), UnreachableError, 30),
            )

    def _has_lost_its_node(self) -> bool:
        """A kubelet registers only at its start."""
        with contextlib.suppress(UnreachableError):
            member = self.store.member(self.node_state.node.name)[0]
            return member is not None and join_requests.is_deleted(self.host, member)
        return False

    def _converge(self, todo: Delta, written: Revision) -> Step:
        host, node, new = self.host, self.node_state.node, not self.node_state.identity.complete
        # A node that is new may be ahead of the API servers; `site` ends by waiting for all of them.
        action = converge.action(host, replace(todo, target=written), (units.PROXY,) if new else (), gate_all=new)
        with Lock(host.clock, self.store.etcd, f"{node.name} restarts") as lock:
            if units.DISRUPTIVE & set(todo.restart):
                yield Action(lock.take)
                etcd, api = units.DATASTORE in todo.restart, units.APISERVER in todo.restart
                yield Report(warnings=safety.check_pause(host, node, self.store.view(), etcd=etcd, api=api))
                yield Action(lock.check)
            yield replace(action, changes=todo.changes())

    def _cache_saved_record(self, choice: Choice[View]) -> Step:
        view = self.store.view()
        after = replace(self, request=replace(self.request, renew=False), node_state=node_files.require(self.host))
        todo = converge.plan(self.host, after._target(view))
        yield from after._converge(todo, todo.target)
        yield Report(fetching.return_values(self.node_state, replace(choice, answer=view)))

    def _confirm(self) -> None:
        name, confirmation = self.node_state.node.name, confirming.soon(self.host)
        self.host.clock.retry(lambda: self.store.confirm(name, confirmation), UnreachableError, 30)

    def run(self, choice: Choice[View]) -> Step:
        view = coming = choice.answer
        node, record = self.node_state.node, _with_settings(self.request, view.record)
        unsaved = record != view.record
        if unsaved:
            refuse_all(trial.added_problems(view.record, [node], record.settings, self.host.clock.now()))
            coming = replace(view, record=record, sealed=sealing.seal(record))
        wanted = self._target(coming)
        # The node tries new shared settings, and its cache of the record stays what the datastore has.
        tried = Revision({**wanted.files, **render.record_files(view.record, view.sealed)})
        yield from self._take_place(view, tried)
        todo = converge.plan(self.host, wanted)
        if units.KUBELET not in (*todo.start, *todo.restart) and self._has_lost_its_node():
            todo = replace(todo, restart=(*todo.restart, units.KUBELET))
        # An etcd host's gate says little about the shared settings, so it leaves them to a control plane.
        if self.request.defer and (todo.restart or (unsaved and not node.has_control_plane)):
            return True
        yield from self._converge(todo, tried)
        if unsaved:
            # They have passed this node's gate. Other nodes may follow from here on.
            saved = Change(
                "update", "the cluster's shared settings", f"{view.record.settings}\n", f"{record.settings}\n"
            )
            yield Action(lambda: self.store.update(lambda latest: _with_settings(self.request, latest)), [saved])
            yield Report(fetching.return_values(self.node_state, replace(choice, answer=coming)))
            yield Then(lambda: self._cache_saved_record(choice))
        yield Action(self._confirm)
        return False


def _without_datastore(host: Host, request: NodeRequest, node_state: NodeState, choice: Choice[View]) -> Step:
    """Keep the node running, under the node lock alone. The cluster is not changed."""
    reasons = "; ".join(f"{each.source}: {each.reason}" for each in choice.passed_over)
    if etcd_start.has_lost_data(host, node_state.identity):
        # The other hosts' turn may bring quorum back.
        if request.defer:
            return True
        raise KeelError(etcd_start.LOST)
    if not node_state.identity.complete:
        raise KeelError(
            f"It cannot reach etcd to finish joining ({reasons or 'no member answered'}). Check that "
            "most etcd hosts are up and that no firewall blocks port 2379, and run again."
        )
    view = choice.answer
    unsaved = _with_settings(request, view.record) != view.record
    todo = converge.plan(host, target.of_server(host, node_state, view, request))
    if request.defer and todo.restart:
        return True
    for name in (units.DATASTORE, units.APISERVER):
        if name in todo.restart and health.is_healthy(host, name):
            raise KeelError.unchanged(
                f"{units.service(name)} serves and needs a restart, but the cluster lock is out of reach ({reasons}).",
                "Run again when etcd answers.",
            )
    yield converge.action(host, todo, health.NEED_CLUSTER)
    if unsaved and not request.defer:
        yield Report(warnings=["The shared settings were not saved, because etcd cannot be reached."])
    # What it has started may be what brings the datastore back.
    return request.defer and (unsaved or bool(todo.start))


def _guard_etcd_data(host: Host, node_state: NodeState) -> Step:
    """Before all else, and with no restart. Format 1 left a member free to join again without its data."""
    identity = node_state.identity
    has_started = identity.node.has_etcd and (identity.complete or node_files.has_etcd_data(host))
    if has_started and not etcd_start.is_data_required(host, identity):
        yield change("write", layout.ETCD_START, etcd_start.require_data, host, identity)


def update(host: Host, request: NodeRequest, node_state: NodeState, choice: Choice[View] | None) -> Step:
    yield from _guard_etcd_data(host, node_state)
    if choice is None:
        at_hand = [*node_state.tokens, *([tokens.server_secret(request.token)] if request.token else [])]
        choice = fetching.fetch(host, node_state, request.all_urls, at_hand)
    with fetching.connected(host, node_state, choice.answer) as store:
        needs_quorum = etcd_start.has_lost_data(host, node_state.identity) and not request.defer
        if choice.source == sources.JOIN_SERVER or (needs_quorum and not choice.answer.revision):
            # The members that it has just learnt of may answer where its load balancer did not.
            with contextlib.suppress(UnreachableError):
                seconds = 20 if needs_quorum or not node_state.identity.complete else 0
                choice = replace(choice, answer=host.clock.retry(store.view, UnreachableError, seconds))
        yield Report(fetching.return_values(node_state, choice))
        if choice.answer.revision:
            return (yield from _Update(host, request, node_state, store).run(choice))
        return (yield from _without_datastore(host, request, node_state, choice))
