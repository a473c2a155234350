from __future__ import annotations

import ipaddress

from .. import ips, values
from ..errors import RefusedError
from ..model import following, protocol, roles, tokens
from ..model.protocol import Request
from ..model.record import TOKEN, Record
from ..model.state import Member, Peer, ServerList
from ..pki import leaves

_SHORTEST_PASSWORD = 32


def check_form(request: Request) -> None:
    node = request.node
    try:
        sound = values.node_name(node.name) == node.name and values.node_addresses(node.ips) == ",".join(node.ips)
    except ValueError as error:
        raise RefusedError(protocol.MALFORMED, f"The node's name or address {error}") from None
    if not sound or not node.roles or roles.expand(node.roles) != node.roles:
        raise RefusedError(protocol.MALFORMED, "The node's name, address or roles are not in their normal form.")
    if len(request.password) < _SHORTEST_PASSWORD:
        raise RefusedError(protocol.MALFORMED, f"The node password needs at least {_SHORTEST_PASSWORD} characters.")
    packages = (request.confirmation.package, request.confirmation.failed_package)
    if not all(following.is_digest(each) for each in packages if each):
        raise RefusedError(protocol.MALFORMED, "A package is named by its SHA-256.")


def is_server_token(secret: str, record: Record) -> bool:
    # Every token is compared, so that the time taken does not tell which one matched.
    return sum(tokens.matches(secret, tokens.digest(key.secret)) for key in record.keys[TOKEN]) > 0


def check_server(request: Request, record: Record, member: Member | None) -> None:
    """Bootstrap data is only for a holder of the server token."""
    if tokens.join_token_id(request.token) or not request.node.is_server:
        raise RefusedError(
            "not_a_server", "An agent cannot have bootstrap data. To join as a server, use the server token."
        )
    if not is_server_token(request.token, record):
        raise RefusedError(
            "wrong_token", "The token is wrong: it is not this cluster's server token. Set keel_token to that one."
        )
    newest = record.keys[TOKEN][-1].secret
    # The record holds the next token, which whoever has only a leaked old one must not learn.
    if not tokens.matches(request.token, tokens.digest(newest)) and not owns(request, member):
        raise RefusedError("wrong_token", "The token is being replaced. Join with the new server token.")


def owns(request: Request, member: Member | None) -> bool:
    return member is not None and tokens.matches(request.password, member.password_digest)


def check_names(node: Peer, record: Record, server_list: ServerList, *, vouched: bool = False) -> None:
    """A kubelet's certificate must not let its holder pose as a server.

    An operator has `vouched` for a server or an inventory host, which may then have a name of the API's.
    """
    others = [server for server in server_list.servers if server.name != node.name or not node.is_server]
    taken = {record.settings.api_vip, *(word for server in others for word in (server.name, *server.ips))}
    api_names = () if vouched else leaves.shared_api_names(record.settings)
    for word in (node.name, *node.ips):
        if word in taken:
            raise RefusedError(
                protocol.NAME_TAKEN,
                f"{word} belongs to a server. Choose another keel_node_name or keel_node_ip, "
                "or remove that server with remove_node.",
            )
        if word in api_names or f"*.{word.partition('.')[2]}" in api_names:
            raise RefusedError(
                protocol.NAME_TAKEN,
                f"{word} is a name of the API, by keel_tls_sans or keel_api_endpoint. Choose another, "
                "or add this host with site.",
            )
    if values.is_address(node.name) and node.name not in node.ips:
        raise RefusedError(protocol.NAME_TAKEN, f"The name {node.name} is another address. Set keel_node_name.")
    for cidr in (*record.settings.pod_cidr, *record.settings.service_cidr):
        ip = ips.of_family(node.ips, ips.family(cidr))
        if ip and ipaddress.ip_address(ip) in ipaddress.ip_network(cidr):
            raise RefusedError(protocol.NAME_TAKEN, f"{ip} is in the cluster's range {cidr}. Use another address.")


def check_families(node: Peer, record: Record, server_list: ServerList) -> None:
    families = record.settings.families
    by_servers = {ips.family(server.ip) for server in server_list.servers}
    if by_servers - {ips.family(node.ip)} or not set(map(ips.family, node.ips)) <= set(families):
        listed = " and ".join(f"IPv{each}" for each in dict.fromkeys((*by_servers, *families)))
        raise RefusedError("wrong_family", f"The cluster's nodes have {listed}, in that order. Correct keel_node_ip.")


def name_taken(member: Member) -> RefusedError:
    return RefusedError(
        protocol.NAME_TAKEN,
        f"The name {member.node.name} belongs to another machine, at {member.node.ip}. Choose another "
        "keel_node_name or, if that machine is gone, free the name with remove_node or kubectl delete node.",
    )


def unknown_node(name: str) -> RefusedError:
    return RefusedError(
        protocol.UNKNOWN_NODE,
        f"The cluster has no member {name} with this node's password. Run site on the host, or give it a join token.",
    )
