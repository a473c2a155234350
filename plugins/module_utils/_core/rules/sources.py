from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from .. import layout, values
from ..errors import KeelError, UnreachableError
from ..model.state import Identity, Peer, ServerList

T = TypeVar("T")

DATASTORE, LOAD_BALANCER, JOIN_SERVER, DISK = "datastore", "load_balancer", "join_server", "disk"


@dataclass(frozen=True)
class PassedOver:
    source: str
    reason: str


@dataclass(frozen=True)
class Choice(Generic[T]):
    source: str
    answer: T
    passed_over: tuple[PassedOver, ...] = ()


def order(node: Peer, *, joined: bool) -> tuple[str, ...]:
    if not joined:
        return (JOIN_SERVER,)
    if node.has_etcd:
        return DATASTORE, LOAD_BALANCER, JOIN_SERVER, DISK
    if node.has_control_plane:
        return LOAD_BALANCER, JOIN_SERVER, DISK
    return JOIN_SERVER, DISK


def first(sources: Sequence[str], ask: Callable[[str], T]) -> Choice[T]:
    """Passes over only an unreachable source. Any other error stops the search."""
    passed: list[PassedOver] = []
    for source in sources:
        try:
            return Choice(source, ask(source), tuple(passed))
        except UnreachableError as error:
            passed.append(PassedOver(source, str(error)))
    raise UnreachableError("; ".join(f"{each.source}: {each.reason}" for each in passed))


def validate(identity: Identity, cached: tuple[int, int], cluster_id: str, version: tuple[int, int]) -> None:
    """Raise unless a node that holds the record `cached` may apply the record `version`."""
    if cluster_id != identity.cluster_id:
        raise KeelError.unchanged(
            f"The answer is from cluster {cluster_id}, and this node belongs to {identity.cluster_id}.",
            "Correct keel_join_url, or move this host to that cluster with reset, which "
            "deletes its data and its automatic snapshots.",
        )
    if version < cached:
        raise UnreachableError(
            f"its record (epoch {version[0]}, generation {version[1]}) is older than this node's "
            f"(epoch {cached[0]}, generation {cached[1]})"
        )
    if identity.node.is_server and version[0] > identity.epoch:
        raise KeelError("The cluster was restored without this server. Run site to take it in again.")


def join_urls(server_list: ServerList, configured: Sequence[str], local_names: Collection[str]) -> list[str]:
    known = [layout.url(server.ip, layout.JOIN_PORT) for server in server_list.servers]
    return [url for url in dict.fromkeys([*known, *configured]) if values.host_of(url) not in local_names]
