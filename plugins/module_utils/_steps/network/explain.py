"""Answers `kubekeel policy explain` from the objects as the API has them now."""

from __future__ import annotations

from ..._core.errors import KeelError
from ..._core.network import tunnels
from ..._core.policy import explaining, objects
from ..._core.policy.explaining import NodeAddresses
from ..._core.policy.index import Index
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Kube, Object
from ..._host.remote.kube_watch import key_of
from ..._host.store import node_files
from . import feed


def _index(api: Kube) -> Index:
    index = Index()
    for each in api.items(feed.NAMESPACES):
        index.put_namespace(key_of(each), objects.labels(each))
    for each in api.items(feed.PODS):
        index.put_pod(key_of(each), objects.pod(each))
    for each in api.items(feed.POLICIES):
        index.put_policy(key_of(each), objects.policy(each))
    index.service_ranges = tuple(cidr for each in api.items(feed.SERVICE_RANGES) for cidr in feed.service_ranges(each))
    return index


def _addresses(node: Object) -> NodeAddresses:
    listed = node.get("status", {}).get("addresses", [])
    return NodeAddresses(
        tuple(each["address"] for each in listed if each["type"] == "InternalIP"), tunnels.route(node).gateways
    )


def run(host: Host, source: str, target: str, port: str) -> tuple[bool, list[str]]:
    """Returns whether every family allows the connection, and the lines to print."""
    if node_files.require_server(host).trust.settings.cni != "builtin":
        raise KeelError("This cluster has another pod network, which enforces its policies. Ask that network's tools.")
    with host.kube.session() as api:
        index, nodes = _index(api), {key_of(each): _addresses(each) for each in api.items(kube.NODES)}
    start, finish = explaining.end(index, nodes, source, sends=True), explaining.end(index, nodes, target, sends=False)
    found = list(explaining.verdicts(index, start, finish, explaining.port(port, finish)))
    return all(is_allowed for is_allowed, _ in found), [line for _, lines in found for line in lines]
