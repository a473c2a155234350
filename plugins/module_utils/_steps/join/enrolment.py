"""A host's way into the cluster: it verifies a join server against the pin, and shows its token."""

from __future__ import annotations

from collections.abc import Callable

from ..._core import layout
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import protocol, settings, state, tokens
from ..._core.model.protocol import Answer, Request
from ..._core.model.state import Identity, Peer
from ..._core.model.survey import InventoryHost, Survey
from ..._core.pki import sealing
from ..._core.rules import obstacles, sources
from ..._core.rules.sources import Choice
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.linux import facts, past
from ..._host.remote.join_client import JoinClient
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching, firewall
from ..executor import Action, Step
from ..node import identity, node_request
from ..node.node_request import NodeRequest
from .certificate_order import Order

_FIRST_CONTACT_SECONDS = 20


def _client(host: Host, request: NodeRequest) -> JoinClient:
    if not request.token:
        raise KeelError("Joining needs a token. Give one from the join_token playbook, or run site.")
    pin = request.pin or tokens.parse(request.token).pin
    if not pin:
        raise KeelError(
            "Joining needs the pin of the cluster's CA, so that the token goes to no impostor. "
            "Use a token from the join_token playbook, which carries it."
        )
    urls = sources.join_urls(state.ServerList(), request.all_urls, facts.local_names(host))
    if not urls:
        raise KeelError(
            "There is no join URL other than this host's own, and a node never joins itself. Name a server."
        )
    return JoinClient(host, urls, pin=pin)


class Contact:
    """It goes on with the server that has answered."""

    def __init__(self, host: Host, request: NodeRequest) -> None:
        self._host, self._client = host, _client(host, request)
        self._secret = tokens.parse(request.token).secret
        # The standby client has a loop of its own, and must not keep the node lock from a founder.
        self._seconds = 0 if request.origin == state.STANDBY else _FIRST_CONTACT_SECONDS
        self.cluster = self._ask(protocol.CLUSTER)

    def _ask(self, route: str, body: Request | None = None, validate: Callable[[Answer], None] | None = None) -> Answer:
        try:
            url, answer = self._host.clock.retry(
                lambda: self._client.ask(route, body, validate), UnreachableError, self._seconds, pause=1
            )
        except UnreachableError as error:
            raise KeelError.unchanged(
                f"No join server let it in: {error}.",
                f"Check that a majority of the servers is up, "
                f"and that no firewall blocks port {layout.JOIN_PORT} between them and this host.",
            ) from None
        self._client = self._client.preferring(url)
        return answer

    def ask_for_etcd(self, node: Peer) -> None:
        firewall.ask_for_etcd(self._host, self._client, node, self._secret, self.cluster.directory)

    def enrol_server(self, node: Peer) -> View:
        body = Request(node, node_files.password(self._host, create=True), self._secret, enrol=True)
        answer = self._ask(protocol.BOOTSTRAP, body)
        return View(sealing.unseal(answer.sealed, [self._secret]), answer.directory, answer.sealed)

    def enrol_agent(self, node: Peer) -> tuple[View, dict[str, str]]:
        order = Order(self._host, node, self._secret)
        return order.filled(self._ask(protocol.CERTIFICATES, order.request, order.validate))


def run(host: Host, request: NodeRequest, node: Peer | None = None, earlier: Identity | None = None) -> Step:
    """For a blank host, or a `node` with an `earlier` identity. Returns the record that it was given."""
    contact = Contact(host, request)
    trust, servers = contact.cluster.trust, contact.cluster.directory.servers
    node = node or node_request.new_node(host, request, trust.settings, servers)
    if earlier is not None:
        sources.validate(earlier, (earlier.epoch, 0), trust.cluster_id, trust.version)
    keeps_data = earlier is not None and earlier.node.has_etcd and earlier.epoch == trust.epoch
    refuse_all(settings.disagreements(trust.name, trust.settings, request.stated))
    node_request.check_prepared(host, node.roles, trust.versions, request.stated)
    if request.origin == state.STANDBY and earlier is None:
        # No preflight has seen this host.
        survey = Survey("", "", "", obstacles=past.of_blank_host(host))
        refuse_all(
            list(obstacles.problems(InventoryHost("", node.roles, request.stated, survey=survey), trust.settings))
        )
    yield Action(lambda: host.system.send_from(node.ip, [server.ip for server in servers]))
    if node.is_server:
        contact.ask_for_etcd(node)
    firewall.check_outbound(host, node, contact.cluster.directory)

    def enrol() -> None:
        if node.is_server:
            identity.record_server(host, request, node, contact.enrol_server(node), keeps_data=keeps_data)
        else:
            identity.record(host, request, node, *contact.enrol_agent(node))

    yield Action(enrol, node_request.first_changes("join", node))
    return Choice(sources.JOIN_SERVER, fetching.cached(node_files.require(host)))


def again(host: Host, request: NodeRequest, node_state: NodeState) -> tuple[View, dict[str, str]]:
    """For an agent that the cluster has forgotten. Returns the record, and its new certificates."""
    contact = Contact(host, request)
    fetching.validate(node_state, contact.cluster)
    return contact.enrol_agent(node_state.node)
