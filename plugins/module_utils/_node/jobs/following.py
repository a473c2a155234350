"""This job fetches the cluster's record and server list, then runs the duties that need them in order."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from ..._core.errors import KeelError
from ..._core.rules import pace
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.linux import files, runtime
from ..._host.store import node_lock, revisions
from ..._host.store.node_files import NodeState
from ..._steps import executor, fetching, hooks
from ..._steps.cluster import janitor, scrape_targets
from ..._steps.join import agent
from ..._steps.node import confirming, converge, host_firewall, retention, target
from .job import LOG, Job, Shared

_LOCK_SECONDS = 5
_THINNING_SECONDS = 3600
_TENDING_SECONDS = 15


def _follow_as_server(host: Host, node_state: NodeState, view: View) -> None:
    """Takes only the server list from the cluster. Trust changes on a server go through a playbook's gates."""
    applied = replace(fetching.cached(node_state), server_list=view.server_list)
    converge.apply_in_background(host, target.of_server(host, node_state, applied), server=True)
    executor.execute(hooks.after_rendering(host))
    if view.revision:
        with fetching.connected(host, node_state, view) as store:
            if store.member(node_state.node.name)[0] is not None:
                store.confirm(node_state.node.name, confirming.now(host))


class Following(Job):
    title = "Following the cluster"

    def __init__(self, host: Host, shared: Shared) -> None:
        super().__init__(host, shared)
        # The node's state of this turn is from this config revision.
        self._revision = ""
        self._firewall = host_firewall.Follower(host)
        self._followed: object = None
        self._listed: object = None
        # A view holds only for the config revision against which it was validated.
        self._fetched: tuple[str, View] | None = None
        self._rest_until = self._thinned_until = self._dropped_until = self._fetch_at = self._tend_at = 0.0
        self._clean_at = 0.0
        self._cleaned_for: set[str] = set()
        self._duties = (
            self._open_firewall,
            self._follow,
            self._clean_up,
            self._thin_out,
            self._drop_expired,
            self._list_targets,
            self._address_agents,
            self._tend_rollout,
        )

    def _open_firewall(self, node_state: NodeState, view: View) -> None:
        nodes = self._shared.nodes
        try:
            if self._firewall.turn(node_state, view, None if nodes is None else set(filter(None, nodes.values()))):
                LOG.info("Brought the host's firewall in step with the cluster's hosts")
        except (KeelError, OSError) as error:
            LOG.warning("The host's firewall cannot be changed: %s", error)

    def _follow(self, node_state: NodeState, view: View) -> None:
        host, stale = self._host, confirming.stale_plugin_files(self._host, node_state.trust)
        registries = runtime.registries(host.disk, node_state.config.settings)
        position = self._revision, view.record.version, view.server_list, stale, registries
        if position == self._followed and host.clock.monotonic() <= self._rest_until:
            return
        with node_lock.held(host, seconds=_LOCK_SECONDS):
            # What was fetched was validated against a revision that a playbook may have replaced since.
            if self._revision != revisions.name(host):
                return
            (_follow_as_server if node_state.node.is_server else agent.follow)(host, node_state, view)
        self._followed = position
        rest = min(pace.RENDER_SECONDS, node_state.trust.settings.cert_lifetime / 24)
        self._rest_until = host.clock.monotonic() + rest

    def _clean_up(self, node_state: NodeState, view: View) -> None:
        """This reads every member, so in a large cluster it waits, unless a Node has come or gone."""
        names, now = self._shared.nodes, self._host.clock.monotonic()
        if node_state.node.has_control_plane and view.revision and names is not None:
            if now < self._clean_at and names.keys() == self._cleaned_for:
                return
            with fetching.connected(self._host, node_state, view) as store:
                janitor.free_names(self._host, store, view, names)
                janitor.drop_expired_tokens(self._host, store)
            self._clean_at, self._cleaned_for = now + pace.cluster_poll(len(names)), set(names)

    def _thin_out(self, _node_state: NodeState, _view: View) -> None:
        host = self._host
        if host.clock.monotonic() >= self._thinned_until:
            with node_lock.held(host, seconds=_LOCK_SECONDS):
                self._thinned_until = host.clock.monotonic() + _THINNING_SECONDS
                for path in retention.expired(host, self._shared.node_state()):
                    LOG.info("Deleting %s, which is past its retention", path)
                    with contextlib.suppress(OSError):
                        files.remove(host.disk, path)

    def _drop_expired(self, node_state: NodeState, view: View) -> None:
        host = self._host
        if node_state.node.has_control_plane and view.revision and host.clock.monotonic() >= self._dropped_until:
            self._dropped_until = host.clock.monotonic() + _THINNING_SECONDS
            with fetching.connected(host, node_state, view) as store:
                janitor.drop_expired_certificates(host, store, view)

    def _list_targets(self, node_state: NodeState, view: View) -> None:
        settings = view.record.settings
        if settings.monitoring and node_state.node.has_control_plane and view.revision:
            with fetching.connected(self._host, node_state, view) as store:
                nodes = [member.node for member in store.members().values()]
            if nodes != self._listed:
                scrape_targets.follow(self._host, settings, nodes)
                self._listed = nodes

    def _address_agents(self, node_state: NodeState, view: View) -> None:
        """An etcd host watches no Nodes. It too tries their kubelets, whose firewalls know only its node address."""
        if not node_state.node.runs_pods and view.revision:
            with fetching.connected(self._host, node_state, view) as store:
                peers = [member.node.ip for member in store.members().values()]
            self._host.system.send_from(node_state.node.ip, peers)

    def _tend_rollout(self, node_state: NodeState, view: View) -> None:
        host = self._host
        if view.rollout and node_state.node.has_control_plane and host.clock.monotonic() >= self._tend_at:
            from ..._steps.rollout import control

            self._tend_at = host.clock.monotonic() + _TENDING_SECONDS
            with fetching.connected(host, node_state, view) as store:
                control.tend(host, store)

    def _view(self, node_state: NodeState) -> View:
        """The more agents there are, the less often each asks, unless a rotation waits for it."""
        now = self._host.clock.monotonic()
        if self._fetched is None or self._fetched[0] != self._revision or now >= self._fetch_at:
            view = fetching.fetch(self._host, node_state).answer
            is_urgent = node_state.node.is_server or bool(view.record.rotation.step)
            pause = pace.cluster_poll(len(self._shared.nodes or ()))
            self._fetched, self._fetch_at = (self._revision, view), now if is_urgent else now + pause
        return self._fetched[1]

    def _take_duties(self) -> None:
        self._revision, node_state = self._shared.current()
        try:
            view = self._view(node_state)
        except KeelError:
            # Whatever is wrong with the cluster, a server can still renew its own certificates.
            if node_state.node.is_server:
                self._follow(node_state, fetching.cached(node_state))
            raise
        self._shared.rollout = view.rollout
        for duty in self._duties:
            duty(node_state, view)

    def turn(self) -> None:
        try:
            self._take_duties()
            self.pause = Job.pause
        except node_lock.NodeBusyError:
            # Waiting for a playbook's lock has been the pause.
            self.pause = 0
