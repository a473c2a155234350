"""Make the first record, etcd member and join server. Each part can be done again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._core import layout, releases
from ..._core.components import units
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import settings, tokens
from ..._core.model.record import TOKEN
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import FOUNDED, ServerList
from ..._core.pki import keygen, sealing, supplied, trial
from ..._core.rules import admission, preflight, sources
from ..._core.rules.sources import Choice
from ..._host.etcd import datastore, etcd_start
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.linux import files, unit_links
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching
from ..executor import Action, Report, Step, change
from ..revocation import lists, own_access
from . import blank_host, converge, host_firewall, identity, target
from .gate import Gate
from .wanted import Wanted


def _begin(host: Host, wanted: Wanted, token: str, authorities: Mapping[str, str], passphrase: str) -> Action:
    refuse_all(list(preflight.ranges(settings.overlay(ClusterSettings(), wanted.stated))))
    node, now = blank_host.founder(host, wanted), host.clock.now()
    keys = supplied.authorities(authorities, passphrase, now, {})
    if token:
        keys[TOKEN] = keygen.token_key(tokens.server_secret(token))
    versions = settings.Versions.chosen(wanted.stated)
    unset = {
        "kubernetes_version": versions.kubernetes,
        "etcd_version": versions.etcd,
        "coredns_image": releases.of(versions.kubernetes).coredns_image,
    }
    record = keygen.new_record({**unset, **wanted.stated}, keys, now)
    refuse_all(trial.problems(keys, [node], record.settings, now))
    blank_host.check_prepared(host, node.roles, record.versions, wanted.stated)
    view = View(record, ServerList((node,)), sealing.seal(record))
    return Action(
        lambda: identity.record(host, wanted, node, view, None, FOUNDED), blank_host.first_changes("found", node)
    )


def _let_etcd_start(host: Host, node_state: NodeState) -> None:
    files.directory(host.disk, layout.ETCD_DATA)
    rule = etcd_start.require_data if node_files.has_etcd_data(host) else etcd_start.allow_founding
    rule(host, node_state.identity)
    lists.before_etcd(host)


def _store_record(host: Host, node_state: NodeState) -> Report:
    with fetching.through(host, node_state, [datastore.LOCAL]) as store:
        store.create(node_state.sealed)
        view = store.view()
        fetching.validate_record(node_state, view.record)
        own_access.grant(store.etcd, view.record)
        store.announce(node_state.node)
    return Report(fetching.return_values(node_state, Choice(sources.DATASTORE, view)))


def start_first_member(host: Host, wanted: Wanted, node_state: NodeState, view: View) -> Step:
    """Starts only the services that other hosts need to join."""
    if etcd_start.has_lost_data(host, node_state.identity):
        raise KeelError(etcd_start.LOST)
    yield from host_firewall.open_to_servers(host, node_state, wanted.settings)
    yield Action(lambda: _let_etcd_start(host, node_state))
    todo = converge.plan(host, target.of_server(host, node_state, view, wanted))
    first = tuple(name for name in todo.start if name in units.STAGES[0] and name != units.CONTAINERD)
    yield converge.action(host, replace(todo, start=first, restart=(), images=()), Gate())
    # From now on, a lost data directory must stop etcd rather than found an empty cluster.
    yield Action(lambda: etcd_start.require_data(host, node_state.identity))
    yield Action(lambda: host.clock.retry(lambda: _store_record(host, node_state), UnreachableError, 30))


def _start(host: Host, unit: str) -> None:
    unit_links.add(host, unit)
    host.systemd.act("start", [unit])


def run(host: Host, wanted: Wanted, token: str, authorities: Mapping[str, str], passphrase: str) -> Step:
    """The caller holds the node lock."""
    if node_files.load(host) is None:
        yield _begin(host, wanted, token, authorities, passphrase)
    node_state = node_files.require(host)
    wanted.check_same_node(node_state.node)
    view = fetching.cached(node_state)
    if token and not admission.is_server_token(tokens.server_secret(token), view.record):
        raise KeelError.unchanged("The token differs from the cluster's.", "To replace it, run rotate_token.")
    yield Report(fetching.return_values(node_state, Choice(sources.DISK, view)))
    if node_state.identity.complete:
        return
    yield from start_first_member(host, wanted, node_state, view)
    # The API server starts slowest, and can do so while the run turns to the other hosts. `join` is its gate.
    unit = units.service(units.APISERVER)
    if node_state.node.has_control_plane and not unit_links.is_enabled(host, unit):
        yield change("start", unit, _start, host, unit)
