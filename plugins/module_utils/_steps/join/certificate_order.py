"""A join server signs an agent's certificates. Their keys never leave the agent."""

from __future__ import annotations

from ..._core.errors import UnreachableError
from ..._core.model import protocol
from ..._core.model.protocol import Answer, Request
from ..._core.model.settings import ClusterSettings
from ..._core.model.state import Confirmation, Peer
from ..._core.pki import leaves, node_certificates, pki
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.remote.join_client import JoinClient
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching


class Order:
    def __init__(self, host: Host, node: Peer, token: str = "", *, is_ephemeral: bool = False) -> None:
        self._keys = {leaf: pki.new_key() for leaf in leaves.of(node, ClusterSettings())}
        requests = {leaf.name: pki.signing_request(key) for leaf, key in self._keys.items()}
        password = node_files.password(host, create=True)
        mark = Confirmation(0, 0, is_ephemeral=is_ephemeral)
        self.request = Request(node, password, token, signing_requests=requests, confirmation=mark, takes_marks=True)

    def validate(self, answer: Answer) -> None:
        if missing := [leaf.name for leaf in self._keys if leaf.name not in answer.certificates]:
            raise UnreachableError(f"it runs an earlier release, which does not sign {', '.join(missing)}")

    def filled(self, answer: Answer) -> tuple[View, dict[str, str]]:
        files = {}
        for leaf, key in self._keys.items():
            files[node_certificates.key_file(leaf)] = key
            files[node_certificates.certificate_file(leaf)] = answer.certificates[leaf.name]
        return View(answer.trust, answer.directory), files


def renewed(node_state: NodeState, client: JoinClient, token: str = "") -> tuple[View, dict[str, str]]:
    """A renewal needs only the node password. With a token, a node that is no member any more enrols again."""
    order = Order(client.host, node_state.node, token, is_ephemeral=node_state.config.settings.node_ephemeral)

    def validate(answer: Answer) -> None:
        fetching.validate(node_state, answer)
        order.validate(answer)

    return order.filled(client.ask(protocol.CERTIFICATES, order.request, validate)[1])
