"""A joining host verifies a join server against the pin, and then shows its token."""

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
from .. import fetching, firewall
from ..executor import Action, Step
from ..node import blank_host, identity
from ..node.wanted import Wanted
from .certificate_order import Order
from .terms import Access

# A wrong address should fail soon. A server that has answered may be busy with others, and one request may take 20 s.
_FIRST_CONTACT_SECONDS, _LATER_SECONDS = 20, 60


def client(host: Host, access: Access) -> JoinClient:
    if not access.token:
        raise KeelError("Joining needs a token. Give one from the join_token playbook, or run site.")
    pin = access.pin or tokens.parse(access.token).pin
    if not pin:
        raise KeelError(
            "Joining needs the pin of the cluster's CA, so that the token goes to no impostor. "
            "Use a token from the join_token playbook, which carries it."
        )
    urls = sources.join_urls(state.ServerList(), access.urls, facts.local_names(host))
    if not urls:
        raise KeelError(
            "There is no join URL other than this host's own, and a node never joins itself. Name a server."
        )
    return JoinClient(host, urls, pin=pin)


class Contact:
    def __init__(self, host: Host, access: Access) -> None:
        self._host, self._client = host, client(host, access)
        self._secret = tokens.parse(access.token).secret
        # The standby client has a loop of its own, and must not keep the node lock from a founder.
        is_patient = access.origin != state.STANDBY
        self._seconds = _FIRST_CONTACT_SECONDS if is_patient else 0
        self.cluster = self._ask(protocol.CLUSTER)
        self._seconds = _LATER_SECONDS if is_patient else 0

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

    def enrol(self, node: Peer, wanted: Wanted | None = None) -> tuple[View, dict[str, str] | None]:
        """Returns the record and, for an agent, its certificates."""
        if not node.is_server:
            return self.enrol_agent(node, wanted)
        body = Request(node, node_files.password(self._host, create=True), self._secret, enrol=True)
        answer = self._ask(protocol.BOOTSTRAP, body)
        return View(sealing.unseal(answer.sealed, [self._secret]), answer.directory, answer.sealed), None

    def enrol_agent(self, node: Peer, wanted: Wanted | None = None) -> tuple[View, dict[str, str]]:
        order = Order(self._host, node, self._secret, is_ephemeral=bool(wanted and wanted.stated.get("node_ephemeral")))
        return order.filled(self._ask(protocol.CERTIFICATES, order.request, order.validate))


def run(host: Host, wanted: Wanted, access: Access, node: Peer | None, earlier: Identity | None) -> Step:
    """Returns the record. A blank host has no `node` and no `earlier` identity."""
    if node is None:
        # What is wrong with its name or roles needs no wait for a server.
        blank_host.new_name(host, wanted)
    contact = Contact(host, access)
    trust, servers = contact.cluster.trust, contact.cluster.directory.servers
    node = node or blank_host.new_node(host, wanted, trust.settings, access.urls, servers)
    if earlier is not None:
        sources.validate(earlier, (earlier.epoch, 0), trust.cluster_id, trust.version)
    keeps_data = node.is_server and earlier is not None and earlier.node.has_etcd and earlier.epoch == trust.epoch
    refuse_all(settings.disagreements(trust.name, trust.settings, wanted.stated))
    blank_host.check_prepared_for(host, node, trust, wanted.stated)
    if access.origin == state.STANDBY and earlier is None:
        # No preflight has seen this host.
        survey = Survey("", "", "", obstacles=past.of_blank_host(host))
        refuse_all(
            list(obstacles.problems(InventoryHost("", node.roles, wanted.stated, survey=survey), trust.settings))
        )
    yield Action(lambda: host.system.send_from(node.ip, [server.ip for server in servers]))
    if node.is_server:
        contact.ask_for_etcd(node)
    firewall.check_outbound(host, node, contact.cluster.directory)

    def enrol() -> None:
        identity.record(host, wanted, node, *contact.enrol(node, wanted), access.origin, keeps_data=keeps_data)

    yield Action(enrol, blank_host.first_changes("join", node))
    return Choice(sources.JOIN_SERVER, fetching.cached(node_files.require(host)))
