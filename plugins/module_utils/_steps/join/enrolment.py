"""What founding and joining share: the first contact, and recording the node's identity."""

from __future__ import annotations

from collections.abc import Callable

from ..._core import layout
from ..._core.components import render
from ..._core.components.node_spec import NodeSpec
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import settings, state, tokens
from ..._core.model.protocol import Answer, Request
from ..._core.model.state import Identity, NodeConfig, Peer
from ..._core.rules import sources
from ..._host.etcd.datastore import View
from ..._host.linux import commands, system
from ..._host.remote.join_client import JoinClient
from ..._host.store import aside, node_files, revisions
from ..._host.store.node_files import NodeState
from .. import firewall
from ..node import node_request, standby
from ..node.node_request import NodeRequest

_FIRST_CONTACT_SECONDS = 20


def client(request: NodeRequest) -> JoinClient:
    if not request.token:
        raise KeelError("Joining needs a token. Give one from the join_token playbook, or run site.")
    pin = request.pin or tokens.parse(request.token).pin
    if not pin:
        raise KeelError(
            "Joining needs the pin of the cluster's CA, so that the token goes to no impostor. "
            "Use a token from the join_token playbook, which carries it."
        )
    urls = sources.join_urls(state.ServerList(), request.all_urls, system.own_names())
    if not urls:
        raise KeelError(
            "There is no join URL other than this host's own, and a node never joins itself. Name a server."
        )
    return JoinClient(urls, pin=pin)


def ask(
    request: NodeRequest,
    server: JoinClient,
    route: str,
    body: Request | None = None,
    validate: Callable[[Answer], None] | None = None,
) -> tuple[JoinClient, Answer]:
    """Also returns the client to go on with, which begins at the server that answered."""
    # The standby client has a loop of its own, and must not keep the node lock from a founder.
    seconds = 0 if request.origin == state.STANDBY else _FIRST_CONTACT_SECONDS
    try:
        url, answer = commands.retry(lambda: server.ask(route, body, validate), UnreachableError, seconds, pause=1)
    except UnreachableError as error:
        raise KeelError.unchanged(
            f"No join server let it in: {error}.",
            f"Check that a majority of the servers is up, "
            f"and that no firewall blocks port {layout.JOIN_PORT} between them and this host.",
        ) from None
    return server.preferring(url), answer


def check_fit(request: NodeRequest, node: Peer, answer: Answer) -> None:
    trust = answer.trust
    refuse_all(settings.disagreements(trust.name, trust.settings, request.given or {}))
    node_request.check_prepared(node.roles, trust.versions)
    firewall.check_outbound(node, answer.directory)


def node_spec(node: Peer, config: NodeConfig, view: View) -> NodeSpec:
    return NodeSpec(node, config, view.record, view.directory.including(node), system.facts(node.ip), view.sealed)


def record_identity(request: NodeRequest, node: Peer, view: View, leaves: dict[str, str]) -> NodeState:
    """The caller holds the node lock. From here on the host is part of this cluster, and of no other."""
    if request.origin != state.STANDBY:
        standby.stop()
    aside.move_etcd_data()
    config = node_request.node_config(request, node, NodeConfig(versions=view.record.versions))
    revisions.switch(render.render(node_spec(node, config, view), leaves).files)
    node_files.save_identity(Identity(node, view.record.cluster_id, view.record.epoch, request.origin))
    return node_files.require()
