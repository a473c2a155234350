"""Bring a server up to date. Each step here returns whether work is left for a later call."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace

from ..._core import layout
from ..._core.components import diffs, render, units
from ..._core.components.delta import Delta
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import settings, tokens
from ..._core.model.record import Record
from ..._core.model.state import FOUNDED, Member, Peer
from ..._core.outcome import Change
from ..._core.pki import sealing, trial
from ..._core.rules import admission, sources
from ..._core.rules.membership import NotYetError
from ..._core.rules.sources import Choice
from ..._host.etcd import etcd_start
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore, View
from ..._host.etcd.members import Members
from ..._host.host import Host
from ..._host.remote import health
from ..._host.store import aside, node_files, revisions
from ..._host.store.node_files import NodeState
from .. import fetching, firewall, hooks, safety
from ..cluster import etcd_space, join_requests
from ..executor import Action, Report, Step, Then, change, together
from ..node import confirming, converge, emulation, etcd_version, standing, target
from ..node.gate import CrashError, Gate
from ..node.wanted import Wanted
from ..revocation import own_access
from . import changing, etcd_member
from .terms import Access, Terms


@dataclass(frozen=True)
class _Update:
    host: Host
    wanted: Wanted
    terms: Terms
    admits: bool
    node_state: NodeState
    store: Datastore
    is_replaced: bool = False

    def _with_settings(self, record: Record) -> Record:
        if self.wanted.settings is None:
            return record
        shared = settings.desired(
            record, self.wanted.settings, whole=self.terms.exclusive, keeps_addons=self.terms.keeps_addons
        )
        return record if shared == record.settings else record.changed(settings=shared)

    def _target(self, view: View) -> Revision:
        # The server list is the sync service's to follow; writing it here would make `changed` a matter of timing.
        if self.node_state.identity.complete:
            view = replace(view, server_list=self.node_state.server_list)
        wanted = etcd_version.following(self.wanted, self.node_state, view.record)
        return target.of_server(self.host, self.node_state, view, wanted)

    def _bind_name(self) -> None:
        node, store = self.node_state.node, self.store
        while True:
            member, revision = store.member(node.name)
            if member is not None:
                return
            digest = tokens.digest(node_files.password(self.host))
            store.bind(Member(node, digest, int(self.host.clock.now())), revision, store.view())

    def _bind_new_password(self) -> None:
        """Writes the datastore first, so that a run that is killed in between still finds the file missing."""
        secret = tokens.new_secret()
        member, revision = self.store.member(self.node_state.node.name)
        if member is not None:
            self.store.save_member(replace(member, password_digest=tokens.digest(secret)), revision)
        node_files.save_password(self.host, secret)

    def _move(self, old: Peer, view: View) -> Step:
        """The cluster still knows it as `old`. Its etcd member keeps its data, and is away until its restart."""
        host, node, retry = self.host, self.node_state.node, self.host.clock.retry
        members = fetching.etcd_members(host, view)
        listed = retry(members.listed, NotYetError, 20) if node.has_etcd and old.ip != node.ip else []
        for member in (each for each in listed if each.peer_url == old.peer_url):
            with Lock(host.clock, self.store.etcd, f"{node.name} moves") as lock:
                yield Action(lock.take)
                yield Report(warnings=safety.check_pause(host, old, view, etcd=True, api=True))
                yield change("move", f"its etcd member to {node.ip}", members.move, member, node.peer_url)
        yield Action(lambda: retry(lambda: changing.rebind(self.store, node), UnreachableError, 30))

    def _add_to_etcd(self, members: Members, revision: Revision) -> Step:
        """etcd takes one new member in five seconds, so a new server readies its containers meanwhile."""
        host, identity = self.host, self.node_state.identity
        add = change("add", f"{identity.node.name} to etcd", etcd_member.run, host, identity, self.store, members)

        def alone() -> Step:
            yield add

        def with_containers() -> Step:
            yield together(host.clock, add, converge.ahead(host, revision, Gate(self.terms.health_seconds)))

        yield Then(alone if identity.complete else with_containers, alone)

    def _take_place(self, view: View, revision: Revision) -> Step:
        """Gives the server whichever it lacks: its name, its vote in etcd, and its entry among the servers."""
        host, node, retry = self.host, self.node_state.node, self.host.clock.retry
        member, members = self.store.member(node.name)[0], fetching.etcd_members(host, view)
        is_listed = member is not None and node in view.server_list.servers
        # A founding, or a join that has got its name, may be finished by any call.
        identity = self.node_state.identity
        admits = self.admits or (not identity.complete and (member is not None or identity.origin == FOUNDED))
        if not admits and not is_listed:
            raise standing.not_admitted("it has no place among the servers")
        if not admits and node.has_etcd and not etcd_member.is_member(host, node, members):
            raise standing.not_admitted("it has no member in etcd")
        if member is None:
            yield Action(lambda: retry(self._bind_name, UnreachableError, 30))
        elif not node_files.password(host) and member.node == node:
            yield change("write", layout.PASSWORD, self._bind_new_password)
        elif not tokens.matches(node_files.password(host), member.password_digest):
            raise admission.name_taken(member)
        elif member.node != node:
            yield from self._move(member.node, view)
        if node.has_etcd and admits and not etcd_member.is_member(host, node, members):
            etcd_version.require_usable(host, NodeState(identity, revision.files).config.versions.etcd, members)
            if revision.files != self.node_state.files:
                yield Action(lambda: revisions.switch(host, revision.files))
            yield from self._add_to_etcd(members, revision)
            yield Then(lambda: etcd_space.shrink_new_member(host, view, node))
            api = units.service(units.APISERVER)
            if host.systemd.statuses([api])[api].active:
                # The API server has been without its etcd, and would wait up to two minutes before it tried again.
                yield change("restart", api, converge.restart, host, units.APISERVER, Gate(self.terms.health_seconds))
        if not is_listed:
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

    def _leads_etcd(self, view: View) -> bool:
        with contextlib.suppress(NotYetError):
            members = fetching.etcd_members(self.host, view).probed()
            return any(each.leader and each.peer_url == self.node_state.node.peer_url for each in members)
        return False

    def _converge(self, todo: Delta, written: Revision) -> Step:
        host, node, new = self.host, self.node_state.node, not self.node_state.identity.complete
        # A node that is new may be ahead of the API servers; `site` ends by waiting for all of them.
        gate = Gate(self.terms.health_seconds, (units.PROXY,) if new else (), is_for_new_node=new)
        action = converge.action(host, replace(todo, target=written), gate, gate_all=new)
        with Lock(host.clock, self.store.etcd, f"{node.name} restarts") as lock:
            if units.DISRUPTIVE & set(todo.restart):
                # A full etcd takes no lock, and a restart with a larger quota is its cure.
                is_locked = not etcd_space.is_full(host, self.store.view())
                yield from [Action(lock.take)] if is_locked else ()
                etcd, api = units.DATASTORE in todo.restart, units.APISERVER in todo.restart
                yield Report(warnings=safety.check_pause(host, node, self.store.view(), etcd=etcd, api=api))
                yield from [Action(lock.check)] if is_locked else ()
            yield replace(action, changes=todo.changes())

    def _cache_saved_record(self, choice: Choice[View]) -> Step:
        view = self.store.view()
        after = replace(self, wanted=replace(self.wanted, renew=False), node_state=node_files.require(self.host))
        todo = converge.plan(self.host, after._target(view))
        yield from after._converge(todo, todo.target)
        yield Report(fetching.return_values(self.node_state, replace(choice, answer=view)))

    def _confirm(self, view: View) -> None:
        name, confirmation = self.node_state.node.name, confirming.soon(self.host)

        def attempt() -> None:
            try:
                self.store.confirm(name, confirmation)
            except UnreachableError:
                # The sync service confirms once etcd has room again.
                if not etcd_space.is_full(self.host, view):
                    raise

        self.host.clock.retry(attempt, UnreachableError, 30)

    def _may_have_damaged_data(self) -> bool:
        is_proven = self.node_state.identity.complete and not self.is_replaced
        return self.admits and is_proven and node_files.has_etcd_data(self.host)

    def _replace_member(self, choice: Choice[View], crash: CrashError) -> Step:
        """A crashing etcd's data is to blame only if the host is not, and goes only if the others have quorum."""
        host, node_state, etcd = self.host, self.node_state, [units.service(units.DATASTORE)]
        yield Action(lambda: host.systemd.act("stop", etcd))
        members, is_sound = fetching.etcd_members(host, choice.answer), etcd_member.host_is_sound(host, node_state)
        if not (is_sound and etcd_member.others_have_quorum(members, node_state.node)):
            yield Action(lambda: host.systemd.act("start", etcd))
            raise crash
        etcd_version.require_usable(host, node_files.require(host).config.versions.etcd, members)
        yield change("move", f"etcd's damaged data to {layout.ASIDE}", aside.move_etcd_data, self.host)
        return (yield from replace(self, node_state=node_files.require(self.host), is_replaced=True).run(choice))

    def run(self, choice: Choice[View]) -> Step:
        view = coming = choice.answer
        yield Action(lambda: own_access.grant(self.store.etcd, view.record))
        node, record = self.node_state.node, self._with_settings(view.record)
        unsaved = record != view.record
        if unsaved:
            refuse_all(trial.added_problems(view.record, [node], record.settings, self.host.clock.now()))
            coming = replace(view, record=record, sealed=sealing.seal(record))
        revision = self._target(coming)
        # The node tries new shared settings, and its cache of the record stays what the datastore has.
        tried = Revision({**revision.files, **render.record_files(view.record, view.sealed)})
        yield from self._take_place(view, tried)
        todo = converge.plan(self.host, revision)
        todo = converge.with_hung_services(self.host, todo, has_cluster=self.node_state.identity.complete)
        if units.KUBELET not in (*todo.start, *todo.restart) and self._has_lost_its_node():
            todo = replace(todo, restart=(*todo.restart, units.KUBELET))
        # An etcd host's gate says little about the shared settings, so it leaves them to a control plane.
        if self.terms.defer and (todo.restart or (unsaved and not node.has_control_plane)):
            yield Report({"restarts_leader": units.DATASTORE in todo.restart and self._leads_etcd(view)})
            return True
        try:
            yield from self._converge(todo, tried)
        except CrashError as error:
            if error.service != units.DATASTORE or not self._may_have_damaged_data():
                raise
            return (yield from self._replace_member(choice, error))
        if units.DATASTORE in todo.restart:
            yield Then(lambda: etcd_space.disarm(self.host, view))
        if unsaved:
            # The settings have passed this node's gate, so other nodes may follow.
            saved = Change(
                "update", "the cluster's shared settings", *diffs.of_shared(view.record.settings, record.settings)
            )
            yield Action(lambda: self.store.update(self._with_settings), [saved])
            yield Report(fetching.return_values(self.node_state, replace(choice, answer=coming)))
            yield Then(lambda: self._cache_saved_record(choice))
        yield Then(lambda: hooks.after_rendering(self.host), lambda: hooks.after_rendering(self.host))
        yield Action(lambda: self._confirm(view))
        if self.wanted.upgrade and self.wanted.upgrade.component == "etcd":
            yield Then(lambda: etcd_version.record(self.host, self.store))
        return False

    def without_datastore(self, choice: Choice[View]) -> Step:
        """Keep the node running, under the node lock alone. The cluster is not changed."""
        host, terms, node_state = self.host, self.terms, self.node_state
        reasons = "; ".join(f"{each.source}: {each.reason}" for each in choice.passed_over)
        if etcd_start.has_lost_data(host, node_state.identity):
            # The other hosts' turn may bring quorum back.
            if terms.defer:
                return True
            raise KeelError(etcd_start.LOST)
        if not node_state.identity.complete:
            raise KeelError(
                f"It cannot reach etcd to finish joining ({reasons or 'no member answered'}). Check that "
                "most etcd hosts are up and that no firewall blocks port 2379, and run again."
            )
        view = choice.answer
        unsaved = self._with_settings(view.record) != view.record
        todo = converge.plan(host, target.of_server(host, node_state, view, self.wanted))
        todo = converge.with_hung_services(host, todo, has_cluster=False)
        if terms.defer and todo.restart:
            return True
        for name in (units.DATASTORE, units.APISERVER):
            if name in todo.restart and health.is_healthy(host, name):
                raise KeelError.unchanged(
                    f"{units.service(name)} serves and needs a restart, but the cluster lock is out of reach "
                    f"({reasons}).",
                    "Run again when etcd answers.",
                )
        yield converge.action(host, todo, Gate(terms.health_seconds, health.NEED_CLUSTER))
        if unsaved and not terms.defer:
            yield Report(warnings=["The shared settings were not saved, because etcd cannot be reached."])
        # What it has started may be what brings the datastore back.
        return terms.defer and (unsaved or bool(todo.start))

    def once_datastore_is_back(self, choice: Choice[View]) -> Step:
        view = self.host.clock.retry(self.store.view, UnreachableError, self.terms.health_seconds)
        yield from replace(self, node_state=node_files.require(self.host)).run(replace(choice, answer=view))


def _guard_etcd_data(host: Host, node_state: NodeState) -> Step:
    """This comes first, with no restart. Format 1 left a member free to join again without its data."""
    identity = node_state.identity
    has_started = identity.node.has_etcd and (identity.complete or node_files.has_etcd_data(host))
    if has_started and not etcd_start.is_data_required(host, identity):
        yield change("write", layout.ETCD_START, etcd_start.require_data, host, identity)


def find_record(host: Host, node_state: NodeState, access: Access, choice: Choice[View] | None) -> Step:
    """Returns the record and its source. A server that is not listed yet asks the firewalls to let it reach etcd."""
    yield from _guard_etcd_data(host, node_state)
    if choice is None:
        at_hand = [*node_state.tokens, *([tokens.server_secret(access.token)] if access.token else [])]
        choice = fetching.fetch(host, node_state, access.urls, at_hand)
    listed = choice.answer.server_list
    if node_state.node.ip not in [each.ip for each in listed.servers] and not choice.answer.revision:
        client, token = fetching.join_client(host, node_state, access.urls), node_state.tokens[0]
        yield Action(lambda: firewall.ask_for_etcd(host, client, node_state.node, token, listed))
    return choice


def update(
    host: Host, wanted: Wanted, terms: Terms, node_state: NodeState, choice: Choice[View], *, admits: bool
) -> Step:
    with fetching.connected(host, node_state, choice.answer) as store:
        needs_quorum = etcd_start.has_lost_data(host, node_state.identity) and not terms.defer
        if choice.source == sources.JOIN_SERVER or (needs_quorum and not choice.answer.revision):
            # The members that it has just learnt of may answer where its load balancer did not.
            with contextlib.suppress(UnreachableError):
                seconds = 20 if needs_quorum or not node_state.identity.complete else 0
                choice = replace(choice, answer=host.clock.retry(store.view, UnreachableError, seconds))
        yield Report(fetching.return_values(node_state, choice))
        yield Action(lambda: emulation.require_allowed(wanted, choice.answer.record))
        work = _Update(
            host, emulation.fitted(wanted, node_state, choice.answer.record), terms, admits, node_state, store
        )
        if choice.answer.revision:
            return (yield from work.run(choice))
        is_only_member = [each.name for each in node_state.server_list.etcd] == [node_state.node.name]
        has_moved = node_state.node not in node_state.server_list.servers
        pending = yield from work.without_datastore(choice)
        if is_only_member and has_moved and not pending:
            # Its etcd could not start at the old address, and has yet to learn the new one.
            yield Then(lambda: work.once_datastore_is_back(choice))
        return pending
