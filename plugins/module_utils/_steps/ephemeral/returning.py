"""An ephemeral agent that was removed while it was away joins again, with the token in its join.yaml."""

from __future__ import annotations

import enum
import logging
from dataclasses import replace
from http import HTTPStatus

from ..._core import formats, layout
from ..._core.components import units
from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.inputs import join_file
from ..._core.model import protocol, tokens
from ..._core.model.findings import Kind
from ..._core.model.rollout import Question
from ..._core.model.state import NodeConfig, Peer
from ..._core.rules import ephemeral
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote.kube import RejectedError
from ..._host.store import images, node_files, node_lock
from ..._host.store.node_files import NodeState
from .. import fetching
from ..join import certificate_order
from ..node import blank_host, converge, standing, target
from ..node.wanted import Upgrade, Wanted
from ..rollout import taking
from . import leaving

_LOG = logging.getLogger(__name__)
# Someone has removed the node while it was at work. That holds until the host boots again.
_DISMISSED = "/run/kubekeel-dismissed"
# No timeout removes a node whose Node the cluster has heard this recently.
_RECENT_SECONDS = 45
_LOCK_SECONDS = 10
_WAY_IN = f"Write {layout.JOIN_FILE} with a valid token from the playbook join_token, or run site on the host."


def join_file_of(host: Host) -> join_file.JoinFile:
    host.disk.set_mode(layout.JOIN_FILE, 0o600)
    with host.disk.open(layout.JOIN_FILE, "rb") as stream:
        return join_file.parse(stream.read(join_file.MAX_SIZE + 1))


def has_use_for(host: Host, token: str) -> bool:
    """No agent keeps the server token."""
    is_join_token = bool(tokens.join_token_id(tokens.parse(token).secret))
    return is_join_token and node_files.require(host).config.settings.node_ephemeral


def _has_moved(host: Host, node: Peer) -> bool:
    return not all(map(host.system.device_of, node.ips))


def _caught_up(host: Host, node_state: NodeState, token: str = "") -> NodeConfig:
    """No rollout knows of a node that was out of the cluster, so it takes the cluster's version before it has pods."""
    config, own = node_state.config, formats.plain(node_state.config.settings)
    client = fetching.program_client(host, node_state)
    asker = Question(node_state.node.name, node_files.password(host), token)
    reply = taking.ask(client, protocol.OFFER, asker)
    version, runtime = reply.goal.kubernetes, reply.goal.runtime_for(own)
    if version == config.kubelet_version and runtime.items() <= own.items():
        return config
    wanted = Wanted(package=config.package, upgrade=Upgrade("kubelet", version, runtime))
    needed = {**own, **runtime}["pause_image"], node_state.trust.settings.coredns_image
    taking.Taker(host, client, asker).take(version, {**own, **runtime}, needed, reply.rules.mirror)
    if archives := images.new_archives(host):
        images.import_archives(host, archives)
    return target.node_config(host, wanted, node_state.node, config)


def _take_certificates(host: Host, node_state: NodeState, config: NodeConfig, token: str = "") -> None:
    """The caller holds the node lock. Kubelet restarts for its new certificate, and so registers a Node."""
    view, issued = certificate_order.renewed(node_state, fetching.join_client(host, node_state), token)
    if not node_files.is_saved(host, node_state.identity):
        node_files.save_identity(host, node_state.identity)
    revision = target.with_certificates(host, node_state.node, config, view, issued)
    converge.apply_in_background(host, revision, server=False)


def _join_again(host: Host, why: str, *, is_forgotten: bool) -> None:
    if not host.disk.exists(layout.JOIN_FILE):
        raise KeelError(f"{why}, and has no token to join again. {_WAY_IN}")
    asked = join_file_of(host)
    with node_lock.held(host, seconds=_LOCK_SECONDS):
        node_state = node_files.require(host)
        node = old = node_state.node
        if _has_moved(host, old):
            wanted = Wanted({**asked.settings, "node_name": old.name}, old.roles)
            node = blank_host.new_node(host, wanted, node_state.trust.settings, servers=node_state.server_list.servers)
        # `site` may have admitted the node meanwhile. Otherwise its old password stays as void as its certificates.
        if is_forgotten and standing.of(host, node_state) is Kind.FORGOTTEN:
            node_files.save_password(host, tokens.new_secret())
        try:
            moved = NodeState(replace(node_state.identity, node=node), node_state.files)
            secret = tokens.parse(asked.token).secret
            _take_certificates(host, moved, _caught_up(host, moved, secret) if is_forgotten else moved.config, secret)
        except RefusedError as error:
            raise KeelError(
                f"{why}, and cannot join again: {error} The token is read from {layout.JOIN_FILE}."
            ) from None
        if not has_use_for(host, asked.token):
            files.remove(host.disk, layout.JOIN_FILE)
    _LOG.info("%s, and has joined again as %s", why, node.label)
    if node != old:
        host.systemd.act("restart", [units.service(units.SYNC)])


class _Sight(enum.Enum):
    HEARD, UNHEARD, DENIED = range(3)


def _look(host: Host, name: str) -> _Sight:
    api = host.kube.as_kubelet()
    try:
        node = api.node(name, seconds=5)
    except UnreachableError:
        return _Sight.UNHEARD
    except RejectedError as error:
        return _Sight.DENIED if error.status == HTTPStatus.FORBIDDEN else _Sight.UNHEARD
    if node is not None:
        leaving.take_back(api, node)
    return _Sight.HEARD if ephemeral.is_heard(node) else _Sight.UNHEARD


class Return:
    def __init__(self, host: Host) -> None:
        self._host, self._has_renewed = host, False
        # The cluster last heard the node at this time, and in this epoch.
        self._heard_at, self._epoch = 0.0, 0

    def _require_not_dismissed(self, node_state: NodeState) -> None:
        """Only the wall clock counts the time for which a host is suspended."""
        host = self._host
        is_recent = not host.disk.exists(_DISMISSED) and abs(host.clock.now() - self._heard_at) < _RECENT_SECONDS
        # A restore forgets the nodes that joined after its snapshot, and means nothing by it.
        if is_recent and fetching.fetch(host, node_state).answer.record.epoch == self._epoch:
            files.write(host.disk, _DISMISSED, "")
        if host.disk.exists(_DISMISSED):
            raise KeelError("This node was removed while it was at work, so it stays out. Reboot it, or run site.")

    def turn(self, node_state: NodeState) -> None:
        host, node = self._host, node_state.node
        if not node_state.identity.complete or host.disk.exists(leaving.UNDER_WAY):
            return
        sight, has_moved = _look(host, node.name), _has_moved(host, node)
        # For a moment, an API server may still let in a node that was removed before it booted.
        is_as_before = sight is _Sight.HEARD and self._heard_at and not has_moved
        found = None if is_as_before else standing.of(host, node_state)
        if found in (Kind.FORGOTTEN, Kind.REPLACED):
            self._require_not_dismissed(node_state)
            _join_again(host, "This node was removed while it was away", is_forgotten=found is Kind.FORGOTTEN)
        elif has_moved:
            _join_again(host, f"This node has lost its address {', '.join(node.ips)}", is_forgotten=False)
        elif sight is _Sight.HEARD:
            self._heard_at, self._epoch, self._has_renewed = host.clock.now(), node_state.trust.epoch, False
            if host.disk.exists(_DISMISSED):
                files.remove(host.disk, _DISMISSED)
        elif sight is _Sight.DENIED and not self._has_renewed:
            # It has joined again, and was interrupted before it had saved its certificates.
            with node_lock.held(host, seconds=_LOCK_SECONDS):
                node_state = node_files.require(host)
                _take_certificates(host, node_state, _caught_up(host, node_state))
            self._has_renewed = True
