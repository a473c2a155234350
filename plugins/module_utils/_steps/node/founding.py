"""The first record, the first etcd member and the first join server. Each part can be done again."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from dataclasses import replace

from ..._core import layout
from ..._core.components import units
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import tokens
from ..._core.model.record import TOKEN
from ..._core.model.state import ServerList
from ..._core.outcome import Change, Outcome
from ..._core.pki import keygen, leaves, node_certificates, sealing, supplied, trial
from ..._core.rules import admission, sources
from ..._core.rules.sources import Choice
from ..._host.etcd import datastore, etcd_start
from ..._host.etcd.datastore import Datastore, View
from ..._host.linux import commands, files, systemd
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching
from ..join import enrolment, server
from . import converge, node_request, standby
from .node_request import NodeRequest


def _begin(request: NodeRequest, authorities: Mapping[str, str], passphrase: str) -> NodeState:
    node, now = node_request.new_node(request), time.time()
    keys = supplied.authorities(authorities, passphrase, now, {})
    if request.token:
        keys[TOKEN] = keygen.token_key(tokens.server_secret(request.token))
    record = keygen.new_record(request.given or {}, keys, now)
    refuse_all(trial.problems(keys, [node], record.settings, now))
    node_request.check_prepared(node.roles, record.versions)
    standby.stop()
    node_files.password(create=True)
    view = View(record, ServerList((node,)), sealing.seal(record))
    return enrolment.record_identity(
        request, node, view, node_certificates.issue(leaves.of(node, record.settings), record, now)
    )


def start_first_member(request: NodeRequest, own: NodeState, view: View) -> tuple[View, list[Change]]:
    """Only the first stage of services: enough for other hosts to join."""
    if etcd_start.has_lost_data(own.identity):
        raise KeelError(etcd_start.LOST)
    files.directory(layout.ETCD_DATA)
    (etcd_start.require_data if node_files.has_etcd_data() else etcd_start.allow_founding)(own.identity)
    todo = converge.plan(server.wanted(request, own, view))
    first = [name for name in todo.start if name in units.STAGES[0]]
    todo = replace(todo, start=tuple(first), restart=(), images=())
    converge.apply(todo)
    # From now on, a lost data directory must stop etcd rather than found an empty cluster.
    etcd_start.require_data(own.identity)
    return commands.retry(lambda: _store_record(own), UnreachableError, 30), list(todo.changes())


def _start_api_server(own: NodeState) -> list[Change]:
    """It takes the longest to start, and can do so while the run turns to the other hosts. `join` is its gate."""
    unit = units.service(units.APISERVER)
    if not own.node.has_control_plane or systemd.is_enabled(unit):
        return []
    systemd.add(unit)
    systemd.act("start", [unit])
    return [Change("start", unit)]


def _store_record(own: NodeState) -> View:
    store = Datastore([datastore.OWN], own.tokens)
    with contextlib.closing(store.etcd):
        store.create(own.sealed)
        view = store.view()
        sources.validate(own.identity, own.trust.version, view.record.cluster_id, view.record.version)
        store.announce(own.node)
    return view


def run(request: NodeRequest, own: NodeState | None, authorities: Mapping[str, str], passphrase: str) -> Outcome:
    """The caller holds the node lock."""
    changes: list[Change] = []
    if own is None:
        own = _begin(request, authorities, passphrase)
        changes += node_request.first_changes("found", own.node)
    node_request.check_same_node(request, own.node)
    view = fetching.cached(own)
    if request.token and not admission.is_server_token(tokens.server_secret(request.token), view.record):
        raise KeelError.unchanged("The token differs from the cluster's.", "To replace it, run rotate_token.")
    if own.identity.complete:
        return Outcome(values=fetching.report(own, Choice(sources.DISK, view)))
    view, started = start_first_member(request, own, view)
    started += _start_api_server(own)
    return Outcome((*changes, *started), fetching.report(own, Choice(sources.DATASTORE, view)))
