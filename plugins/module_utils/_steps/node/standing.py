"""Whether the cluster still counts this node as a member. Only the join servers of other hosts can tell."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import replace

from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.model import protocol
from ..._core.model.protocol import Request
from ..._core.rules import sources
from ..._host.host import Host
from ..._host.remote.join_client import JoinClient, WrongPinError
from ..._host.store import node_files
from ..._host.store.node_files import NodeState
from .. import fetching


class Standing(enum.Enum):
    """Each value says what is wrong."""

    MEMBER = ""
    UNKNOWN = "no join server says whether it is a member"
    FORGOTTEN = "it is no longer a member of the cluster: it was removed, or its Node was deleted"
    REPLACED = "the cluster has its name for a machine with another node password"
    FOREIGN = "the servers that it knows cannot prove its cluster's CA, and may be of another cluster now"


def _asked(node_state: NodeState, client: JoinClient) -> Standing:
    try:
        client.ask(protocol.MEMBER, Request(node_state.node, node_files.password(client.host)))
    except WrongPinError:
        return Standing.FOREIGN
    except RefusedError as error:
        known = {protocol.UNKNOWN_NODE: Standing.FORGOTTEN, protocol.NAME_TAKEN: Standing.REPLACED}
        return known.get(error.code, Standing.UNKNOWN)
    except UnreachableError:
        return Standing.UNKNOWN
    return Standing.MEMBER


def of(host: Host, node_state: NodeState, urls: Sequence[str] = ()) -> Standing:
    return _asked(node_state, fetching.join_client(host, node_state, urls))


def require_member(host: Host, node_state: NodeState, urls: Sequence[str]) -> None:
    if (found := of(host, node_state, urls)) in (Standing.FORGOTTEN, Standing.REPLACED):
        raise not_admitted(found.value)


def not_admitted(found: str) -> KeelError:
    return KeelError.unchanged(
        f"{found[0].upper()}{found[1:]}.",
        "Only site admits a host: run that, or finish remove_node and take the host out of the inventory.",
    )


def is_forgotten(host: Host, node_state: NodeState, urls: Sequence[str], pin: str) -> bool:
    """True only on the word of the node's own cluster. The `pin` is for one whose CA was replaced meanwhile."""
    client = fetching.join_client(host, node_state, urls)
    client = replace(client, urls=list(urls or client.urls), authorities="", pin=pin) if pin else client
    try:
        url, answer = client.ask(protocol.CLUSTER)
        sources.validate(node_state.identity, node_state.trust.version, answer.trust.cluster_id, answer.trust.version)
    except KeelError:
        return False
    return _asked(node_state, replace(client, urls=[url])) is Standing.FORGOTTEN
