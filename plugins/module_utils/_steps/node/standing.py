"""Only the join servers of other hosts can tell whether this node is still a member."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.model import protocol
from ..._core.model.findings import Kind
from ..._core.model.protocol import Request
from ..._core.rules import sources
from ..._host.host import Host
from ..._host.remote.join_client import JoinClient, WrongPinError
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching


def _asked(node_state: NodeState, client: JoinClient) -> Kind | None:
    """Returns what speaks against the node's membership. Silence does not."""
    try:
        client.ask(protocol.MEMBER, Request(node_state.node, node_files.password(client.host)))
    except WrongPinError:
        return Kind.FOREIGN
    except RefusedError as error:
        return {protocol.UNKNOWN_NODE: Kind.FORGOTTEN, protocol.NAME_TAKEN: Kind.REPLACED}.get(error.code)
    except UnreachableError:
        pass
    return None


def of(host: Host, node_state: NodeState, urls: Sequence[str] = ()) -> Kind | None:
    return _asked(node_state, fetching.join_client(host, node_state, urls))


def require_member(host: Host, node_state: NodeState, urls: Sequence[str]) -> None:
    if (found := of(host, node_state, urls)) and found in (Kind.FORGOTTEN, Kind.REPLACED):
        raise not_admitted(found.problem)


def not_admitted(found: str) -> KeelError:
    return KeelError.unchanged(
        f"{found[0].upper()}{found[1:]}.",
        "Only site admits a host: run that, or finish remove_node and take the host out of the inventory.",
    )


def is_forgotten(host: Host, node_state: NodeState, urls: Sequence[str], pin: str) -> bool:
    """Only the node's own cluster can say so. The `pin` is for a cluster whose CA was replaced meanwhile."""
    client = fetching.join_client(host, node_state, urls)
    client = replace(client, urls=list(urls or client.urls), authorities="", pin=pin) if pin else client
    try:
        url, answer = client.ask(protocol.CLUSTER)
        sources.validate(node_state.identity, node_state.trust.version, answer.trust.cluster_id, answer.trust.version)
    except KeelError:
        return False
    return _asked(node_state, replace(client, urls=[url])) is Kind.FORGOTTEN
