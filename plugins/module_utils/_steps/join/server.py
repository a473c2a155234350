"""Join a server to its cluster, or bring one that has joined up to date."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace

from ..._core import formats, layout
from ..._core.components import render, units
from ..._core.components.delta import Delta
from ..._core.components.render import Revision
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import protocol, settings, state, tokens
from ..._core.model.protocol import Request
from ..._core.model.record import Record
from ..._core.model.state import Member, NodeConfig, Peer
from ..._core.outcome import Change, Outcome
from ..._core.pki import leaves, node_certificates, sealing, trial
from ..._core.rules import admission, sources
from ..._core.rules.sources import Choice
from ..._host.etcd import cluster_lock, etcd_start
from ..._host.etcd.datastore import Datastore, View
from ..._host.linux import commands
from ..._host.remote import health
from ..._host.store import node_files, revisions
from ..._host.store.node_files import NodeState
from .. import fetching, safety
from ..cluster import join_requests
from ..node import confirming, converge, node_request
from ..node.node_request import NodeRequest
from . import enrolment
from . import etcd_member as etcd_join


def enrol(request: NodeRequest, node: Peer) -> tuple[NodeState, Choice[View]]:
    client, answer = enrolment.ask(request, enrolment.client(request), protocol.CLUSTER)
    enrolment.check_fit(request, node, answer)
    secret = tokens.parse(request.token).secret
    body = Request(node, node_files.password(create=True), secret, enrol=True)
    answer = enrolment.ask(request, client, protocol.BOOTSTRAP, body)[1]
    view = View(sealing.unseal(answer.sealed, [secret]), answer.directory, answer.sealed)
    issued = node_certificates.issue(leaves.of(node, view.record.settings), view.record, time.time())
    return enrolment.record_identity(request, node, view, issued), Choice(sources.JOIN_SERVER, view)


def target(own: NodeState, config: NodeConfig, view: View, *, renew: bool = False, s3_keys: str = "") -> Revision:
    held = {} if renew else node_certificates.kept(own.node, view.record, own.files)
    now = time.time()
    held.update(node_certificates.issue(node_certificates.due(own.node, view.record, held, now), view.record, now))
    s3_keys = s3_keys or own.files.get(state.S3_KEYS_FILE, "")
    if config.settings.s3_url and s3_keys:
        held[state.S3_KEYS_FILE] = s3_keys
    return render.render(enrolment.node_spec(own.node, config, view), held)


def wanted(request: NodeRequest, own: NodeState, view: View) -> Revision:
    s3_keys = formats.dumps(request.s3_keys) if request.s3_keys.secret else ""
    return target(
        own, node_request.node_config(request, own.node, own.config), view, renew=request.renew, s3_keys=s3_keys
    )


def _with_settings(request: NodeRequest, record: Record) -> Record:
    if request.given is None:
        return record
    shared = settings.desired(record.name, record.settings, request.given, whole=request.whole)
    return record if shared == record.settings else record.changed(settings=shared)


def _bind(own: NodeState, store: Datastore) -> None:
    while True:
        member, revision = store.member(own.node.name)
        if member is not None:
            return
        store.bind(Member(own.node, tokens.digest(node_files.password()), int(time.time())), revision, store.view())


def _take_place(own: NodeState, store: Datastore, view: View, target_set: Revision, *, dry_run: bool) -> list[Change]:
    """Its name, its vote in etcd and its entry among the servers: whichever of them it lacks."""
    node, changes = own.node, []
    member = store.member(node.name)[0]
    if member is not None and not tokens.matches(node_files.password(), member.password_digest):
        raise admission.name_taken(member)
    if member is None and not dry_run:
        commands.retry(lambda: _bind(own, store), UnreachableError, 30)
    members = fetching.etcd_members(view)
    if node.has_etcd and not etcd_join.is_member(node, members):
        changes.append(Change("add", f"{node.name} to etcd"))
        if not dry_run:
            if target_set.files != own.files:
                revisions.switch(target_set.files)
            etcd_join.run(own.identity, store, members)
    if member is None or node not in view.directory.servers:
        changes.append(Change("list", f"{node.name} as a server"))
        if not dry_run:
            commands.retry(lambda: store.announce(node), UnreachableError, 30)
    return changes


def _lost_its_node(own: NodeState, store: Datastore) -> bool:
    """A kubelet registers only at its start."""
    with contextlib.suppress(UnreachableError):
        member = store.member(own.node.name)[0]
        return member is not None and join_requests.is_deleted(member)
    return False


def _apply(own: NodeState, store: Datastore, view: View, todo: Delta, *, dry_run: bool) -> tuple[str, ...]:
    # A node that is new may be ahead of the API servers; `site` ends by waiting for all of them.
    new = not own.identity.complete
    lenient = (units.PROXY,) if new else ()
    if not units.DISRUPTIVE & set(todo.restart):
        if not dry_run:
            converge.apply(todo, lenient, gate_all=new)
        return ()
    etcd, api = units.DATASTORE in todo.restart, units.APISERVER in todo.restart
    if dry_run:
        return safety.check_pause(own.node, view, etcd=etcd, api=api)
    with cluster_lock.held(store.etcd, f"{own.node.name} restarts") as lock:
        warnings = safety.check_pause(own.node, store.view(), etcd=etcd, api=api)
        lock.check()
        converge.apply(todo, lenient, gate_all=new)
    return warnings


def _without_datastore(request: NodeRequest, own: NodeState, choice: Choice[View], *, dry_run: bool) -> Outcome:
    """Keep the node running, under the node lock alone. The cluster is not changed."""
    reasons = "; ".join(f"{each.source}: {each.reason}" for each in choice.passed_over)
    if etcd_start.has_lost_data(own.identity):
        # The other hosts' turn may bring quorum back.
        if request.defer:
            return Outcome(values={**fetching.report(own, choice), "pending": True})
        raise KeelError(etcd_start.LOST)
    if not own.identity.complete:
        raise KeelError(
            f"It cannot reach etcd to finish joining ({reasons or 'no member answered'}). Check that "
            "most etcd hosts are up and that no firewall blocks port 2379, and run again."
        )
    view = choice.answer
    unsaved = _with_settings(request, view.record) != view.record
    todo = converge.plan(wanted(request, own, view))
    values = fetching.report(own, choice)
    if request.defer and todo.restart:
        return Outcome(values={**values, "pending": True})
    serving = [name for name in (units.DATASTORE, units.APISERVER) if name in todo.restart and health.is_healthy(name)]
    if serving:
        raise KeelError.unchanged(
            f"{units.service(serving[0])} serves and needs a restart, but the cluster lock is out of reach "
            f"({reasons}).",
            "Run again when etcd answers.",
        )
    if not dry_run:
        converge.apply(todo, health.NEED_CLUSTER)
    # What it has started may be what brings the datastore back.
    values["pending"] = request.defer and (unsaved or bool(todo.start)) and not dry_run
    warnings = (
        ("The shared settings were not saved, because etcd cannot be reached.",)
        if unsaved and not request.defer
        else ()
    )
    return Outcome(todo.changes(), values, warnings)


def _local(own: NodeState, view: View) -> View:
    """The server list is the sync service's to follow; writing it here would make `changed` a matter of timing."""
    return replace(view, directory=own.directory) if own.identity.complete else view


def _with_record_of(view: View, target_set: Revision) -> Revision:
    """The node tries new shared settings, and its cache of the record stays what the datastore has."""
    return Revision({**target_set.files, **render.record_files(view.record, view.sealed)})


def _save_settings(request: NodeRequest, store: Datastore) -> View:
    """They have passed this node's gate. Other nodes may follow from here on."""
    view, own = store.update(lambda record: _with_settings(request, record)), node_files.require()
    _apply(
        own, store, view, converge.plan(wanted(replace(request, renew=False), own, _local(own, view))), dry_run=False
    )
    return view


def _with_datastore(
    request: NodeRequest, own: NodeState, choice: Choice[View], store: Datastore, *, dry_run: bool
) -> Outcome:
    view = coming = choice.answer
    record = _with_settings(request, view.record)
    unsaved = record != view.record
    if unsaved:
        refuse_all(trial.added_problems(view.record, [own.node], record.settings, time.time()))
        coming = replace(view, record=record, sealed=sealing.seal(record))
    target_set = wanted(request, own, _local(own, coming))
    tried = _with_record_of(view, target_set)
    changes = _take_place(own, store, view, tried, dry_run=dry_run)
    todo = converge.plan(target_set)
    if units.KUBELET not in (*todo.start, *todo.restart) and _lost_its_node(own, store):
        todo = replace(todo, restart=(*todo.restart, units.KUBELET))
    # An etcd host's gate says little about the shared settings, so it leaves them to a control plane.
    if request.defer and (todo.restart or (unsaved and not own.node.has_control_plane)):
        return Outcome(tuple(changes), {**fetching.report(own, choice), "pending": True})
    warnings = _apply(own, store, view, replace(todo, target=tried), dry_run=dry_run)
    if unsaved:
        before, after = f"{view.record.settings}\n", f"{record.settings}\n"
        changes.append(Change("update", "the cluster's shared settings", before, after))
        view = coming if dry_run else _save_settings(request, store)
    if not dry_run:
        confirmation = confirming.soon()
        commands.retry(lambda: store.confirm(own.node.name, confirmation), UnreachableError, 30)
    return Outcome((*changes, *todo.changes()), fetching.report(own, replace(choice, answer=view)), warnings)


def _guard_etcd_data(own: NodeState, *, dry_run: bool) -> tuple[Change, ...]:
    """Before all else, and with no restart. Format 1 left a member free to join again without its data."""
    has_started = own.node.has_etcd and (own.identity.complete or node_files.has_etcd_data())
    if not has_started or etcd_start.is_data_required(own.identity):
        return ()
    if not dry_run:
        etcd_start.require_data(own.identity)
    return (Change("write", layout.ETCD_START),)


def update(request: NodeRequest, own: NodeState, choice: Choice[View] | None, *, dry_run: bool) -> Outcome:
    guarded = _guard_etcd_data(own, dry_run=dry_run)
    if choice is None:
        tokens_at_hand = [*own.tokens, *([tokens.server_secret(request.token)] if request.token else [])]
        choice = fetching.fetch(own, fetching.join_client(own, request.all_urls), tokens_at_hand)
    with fetching.connected(own, choice.answer) as store:
        needs_quorum = etcd_start.has_lost_data(own.identity) and not request.defer
        if choice.source == sources.JOIN_SERVER or (needs_quorum and not choice.answer.revision):
            # The members that it has just learnt of may answer where its load balancer did not.
            with contextlib.suppress(UnreachableError):
                seconds = 20 if needs_quorum or not own.identity.complete else 0
                choice = replace(choice, answer=commands.retry(store.view, UnreachableError, seconds))
        if choice.answer.revision:
            outcome = _with_datastore(request, own, choice, store, dry_run=dry_run)
        else:
            outcome = _without_datastore(request, own, choice, dry_run=dry_run)
    return replace(outcome, changes=(*guarded, *outcome.changes))
