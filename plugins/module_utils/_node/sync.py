"""The sync service: keeps backends and the pod network in order, renews certificates, and takes snapshots."""

from __future__ import annotations

import contextlib
import functools
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace

from .._core.errors import KeelError
from .._core.model.state import Peer
from .._host.etcd.datastore import View
from .._host.host import Host
from .._host.linux import files
from .._host.store import node_files, node_lock, revisions
from .._host.store.node_files import NodeState
from .._steps import executor, fetching
from .._steps.cluster import janitor, scrape_targets
from .._steps.join import agent
from .._steps.node import confirming, converge, host_firewall, pod_resolvers, power_cut, retention, static_pods, target
from .._steps.restore import snapshot
from . import dns_upkeep, repairs, upkeep
from .exporter import Exporter
from .node_watch import NodeWatch
from .watchdog import Watchdog

_LOG = logging.getLogger(__name__)
_POLL_SECONDS = 5
# For all agents together, as long as each still asks well within the time for which a rotation waits.
_POLLS_A_SECOND, _LONGEST_PAUSE = 20, 30
_LONGEST_REST = 300
_CHECK_SECONDS = 30
_THINNING_SECONDS = 3600
_SNAPSHOT_RETRY_SECONDS = 30


def _follow_as_server(host: Host, node_state: NodeState, view: View) -> None:
    """It takes only the server list from the cluster. Trust changes on a server go through a playbook's gates."""
    applied = replace(fetching.cached(node_state), server_list=view.server_list)
    converge.apply_in_background(host, target.of_server(host, node_state, applied), server=True)
    executor.execute(static_pods.refresh(host))
    if view.revision:
        with fetching.connected(host, node_state, view) as store:
            if store.member(node_state.node.name)[0] is not None:
                store.confirm(node_state.node.name, confirming.now(host))


class _Cache:
    """The node's state, read again only when it may have changed."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.revision, self._node_state = revisions.name(host), node_files.require(host)

    def get(self) -> NodeState:
        if self.revision != revisions.name(self._host) or not self._node_state.identity.complete:
            self.revision, self._node_state = revisions.name(self._host), node_files.require(self._host)
        return self._node_state


class Sync:
    def __init__(self, host: Host, nodes: Callable[[], Mapping[str, str] | None]) -> None:
        """`nodes` gives each Node's address by its name, or None while they are not known."""
        self._host, self._nodes, self._cache = host, nodes, _Cache(host)
        self._firewall = host_firewall.Follower(host)
        self._followed: object = None
        self._listed: object = None
        # With the config revision against which it was validated.
        self._fetched: tuple[str, View] | None = None
        self._rest_until = self._thinned_until = self._fetch_at = 0.0
        # Each turn, in this order.
        self._jobs = (
            self._open_firewall,
            self._follow,
            self._clean_up,
            self._thin_out,
            self._list_targets,
            self._address_agents,
        )

    def _open_firewall(self, node_state: NodeState, view: View) -> None:
        nodes = self._nodes()
        try:
            if self._firewall.turn(node_state, view, None if nodes is None else set(filter(None, nodes.values()))):
                _LOG.info("Brought the host's firewall in step with the cluster's hosts")
        except (KeelError, OSError) as error:
            _LOG.warning("The host's firewall cannot be changed: %s", error)

    def _follow(self, node_state: NodeState, view: View) -> None:
        host, position = self._host, (self._cache.revision, view.record.version, view.server_list)
        if position == self._followed and host.clock.monotonic() <= self._rest_until:
            return
        with node_lock.held(host, seconds=_POLL_SECONDS):
            # What was fetched was validated against a revision that a playbook may have replaced since.
            if self._cache.revision != revisions.name(host):
                return
            (_follow_as_server if node_state.node.is_server else agent.follow)(host, node_state, view)
        self._followed = position
        self._rest_until = host.clock.monotonic() + min(_LONGEST_REST, node_state.trust.settings.cert_lifetime / 24)

    def _clean_up(self, node_state: NodeState, view: View) -> None:
        names = self._nodes()
        if node_state.node.has_control_plane and view.revision and names is not None:
            with fetching.connected(self._host, node_state, view) as store:
                janitor.free_names(self._host, store, view, names)
                janitor.drop_expired_tokens(self._host, store)

    def _thin_out(self, _node_state: NodeState, _view: View) -> None:
        host = self._host
        if host.clock.monotonic() >= self._thinned_until:
            with node_lock.held(host, seconds=_POLL_SECONDS):
                self._thinned_until = host.clock.monotonic() + _THINNING_SECONDS
                for path in retention.expired(host, self._cache.get()):
                    _LOG.info("Deleting %s, which is past its retention", path)
                    with contextlib.suppress(OSError):
                        files.remove(host.disk, path)

    def _list_targets(self, node_state: NodeState, view: View) -> None:
        shared = view.record.settings
        if shared.monitoring and node_state.node.has_control_plane and view.revision:
            with fetching.connected(self._host, node_state, view) as store:
                nodes = [member.node for member in store.members().values()]
            if nodes != self._listed:
                scrape_targets.follow(self._host, shared, nodes)
                self._listed = nodes

    def _address_agents(self, node_state: NodeState, view: View) -> None:
        """An etcd host watches no Nodes. It too tries their kubelets, whose firewalls know only its node address."""
        if not node_state.node.runs_pods and view.revision:
            with fetching.connected(self._host, node_state, view) as store:
                peers = [member.node.ip for member in store.members().values()]
            self._host.system.send_from(node_state.node.ip, peers)

    def _view(self, node_state: NodeState) -> View:
        """The more agents there are, the less often each asks, unless a rotation waits for it."""
        now = self._host.clock.monotonic()
        if self._fetched is None or self._fetched[0] != self._cache.revision or now >= self._fetch_at:
            view = fetching.fetch(self._host, node_state).answer
            is_urgent = node_state.node.is_server or bool(view.record.rotation.step)
            pause = min(len(self._nodes() or ()) / _POLLS_A_SECOND, _LONGEST_PAUSE)
            self._fetched, self._fetch_at = (self._cache.revision, view), now if is_urgent else now + pause
        return self._fetched[1]

    def turn(self) -> None:
        node_state = self._cache.get()
        try:
            view = self._view(node_state)
        except KeelError:
            # Whatever is wrong with the cluster, a server can still renew its own certificates.
            if node_state.node.is_server:
                self._follow(node_state, fetching.cached(node_state))
            raise
        for job in self._jobs:
            job(node_state, view)


def _take_snapshot(host: Host, cache: _Cache) -> None:
    node_state = cache.get()
    if snapshot.is_due(host, node_state):
        snapshot.run_scheduled(host, node_state)


def _recover(recovery: power_cut.Recovery) -> None:
    for done in recovery.turn():
        repairs.note("emptied_files", done)


def _repeat(host: Host, what: str, job: Callable[[], None], seconds: float, after_error: float) -> threading.Thread:
    """In a thread of its own, so that neither a large snapshot nor a cluster that is down holds up the rest."""

    def run() -> None:
        while True:
            try:
                job()
            except (KeelError, OSError, ImportError) as error:
                _LOG.warning("%s failed: %s", what, error)
                host.clock.sleep(after_error)
            else:
                host.clock.sleep(seconds)

    thread = threading.Thread(target=run, name=what, daemon=True)
    thread.start()
    return thread


def _start_dns_threads(host: Host, node: Peer, nodes: NodeWatch) -> list[threading.Thread]:
    watch, cache = dns_upkeep.DnsWatch(), _Cache(host)
    watch.start()
    seen = (lambda: watch.routes, lambda: nodes.addresses or {})
    failover = dns_upkeep.Failover(host, _Cache(host).get, *seen)
    threads = [
        watch,
        _repeat(
            host, "Listing the pods' name servers", lambda: pod_resolvers.refresh(host, cache.get()), 1, _CHECK_SECONDS
        ),
        _repeat(host, "Avoiding silent pods of CoreDNS", failover.turn, 0, _POLL_SECONDS),
    ]
    if node.has_control_plane:
        spreader = dns_upkeep.Spreader(host, _Cache(host).get, *seen)
        threads.append(_repeat(host, "Spreading CoreDNS's pods", spreader.turn, 0, _POLL_SECONDS))
    return threads


def _start_threads(host: Host, node: Peer, watch: NodeWatch) -> list[threading.Thread]:
    connections = upkeep.Connections(host, _Cache(host).get)
    threads = [
        _repeat(host, "Feeding the watchdog", Watchdog().feed, 2 * _POLL_SECONDS, _POLL_SECONDS),
        _repeat(host, "Leaving sick servers", connections.turn, 0, _POLL_SECONDS),
        _repeat(host, "Exporting the metrics", Exporter(host, _Cache(host).get).turn, _CHECK_SECONDS, _CHECK_SECONDS),
    ]
    if node.has_etcd:
        job = functools.partial(_take_snapshot, host, _Cache(host))
        threads.append(_repeat(host, "The scheduled snapshot", job, _POLL_SECONDS, _SNAPSHOT_RETRY_SECONDS))
    if node.runs_pods:
        network = upkeep.PodNetwork(host, _Cache(host).get, watch)
        watch.start()
        threads += [watch, _repeat(host, "Repairing the pod network", network.turn, _POLL_SECONDS, _POLL_SECONDS)]
        job = functools.partial(_recover, power_cut.Recovery(host))
        threads += _start_dns_threads(host, node, watch)
        threads.append(_repeat(host, "Recovering from a power cut", job, 2 * _POLL_SECONDS, _POLL_SECONDS))
    return threads


def main(host: Host) -> None:
    node_state = node_files.require(host)
    watch = NodeWatch(node_state.node, node_state.trust.settings)
    sync, last_error = Sync(host, lambda: watch.addresses), ""
    threads = _start_threads(host, node_state.node, watch)
    while all(thread.is_alive() for thread in threads):
        try:
            sync.turn()
            last_error = ""
        except node_lock.NodeBusyError:
            continue
        except KeelError as error:
            if str(error) != last_error:
                _LOG.warning("%s", error)
            last_error = str(error)
        host.clock.sleep(_POLL_SECONDS)
    raise KeelError("One of its threads has ended; systemd starts this service again.")
