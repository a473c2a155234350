from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .. import layout, values
from ..errors import KeelError, Problem
from ..model import roles, state
from ..model.survey import InventoryHost
from ..prose import first_few

FOUND, JOIN, JOIN_ELSEWHERE = "found", "join", "join_elsewhere"


@dataclass(frozen=True)
class Decision:
    action: str
    # The host is the founder, or the server with the newest record.
    host: InventoryHost | None = None


def names(hosts: Sequence[InventoryHost], most: int = 10) -> str:
    return first_few((host.name for host in hosts), most)


def about(hosts: Sequence[InventoryHost], text: str) -> str:
    return Problem.of((host.name for host in hosts), text)


def servers(hosts: Sequence[InventoryHost]) -> list[InventoryHost]:
    return [host for host in hosts if roles.is_server(host.roles)]


def newest_server(hosts: Sequence[InventoryHost], avoid: Collection[str] = ()) -> InventoryHost | None:
    clusters: dict[str, list[InventoryHost]] = {}
    for host in hosts:
        if host.joined:
            clusters.setdefault(host.membership.cluster_id, []).append(host)
    if len(clusters) > 1:
        sides = "; ".join(
            f"{names(each)} in {each[0].membership.cluster_name} ({key})" for key, each in clusters.items()
        )
        raise KeelError.unchanged(
            f"The inventory holds hosts of different clusters: {sides}.",
            "Take the hosts of the other cluster out of the inventory, or reset them with --limit, which deletes "
            "their data and their automatic snapshots.",
        )

    def rank(host: InventoryHost) -> tuple[int, ...]:
        membership = host.membership
        return (
            membership.epoch,
            not host.is_named(avoid),
            membership.serving,
            not (membership.damage or host.has_moved or membership.node.roles != host.roles),
            membership.complete,
            membership.generation,
            membership.node.has_etcd,
            host.in_run,
        )

    members = [host for host in hosts if host.membership.node.is_server and not (host.is_stranded or host.silence)]
    return max(sorted(members, key=lambda host: host.node_name), key=rank, default=None)


def outside_urls(hosts: Sequence[InventoryHost]) -> list[str]:
    inside: set[str] = set()
    for host in hosts:
        inside |= {host.given.get("api_vip", ""), values.host_of(host.given.get("api_endpoint", ""))}
    for host in servers(hosts):
        inside |= {host.name.lower(), host.node_name, host.survey.hostname.lower(), *host.aliases}
        inside |= set(host.stated_ips)
        inside |= {address.ip for address in host.survey.addresses}
    urls = dict.fromkeys(url for host in hosts for url in host.given.get("join_url", ()))
    return [url for url in urls if values.host_of(url) not in inside]


def _founder(hosts: Sequence[InventoryHost]) -> InventoryHost:
    unreachable = [host for host in servers(hosts) if host.silence]
    if unreachable:
        raise KeelError.unchanged(
            f"No server that answered belongs to a cluster, but {names(unreachable)} did not answer and may hold one. "
            f"SSH said: {unreachable[0].silence.rstrip('.')}.",
            "Bring it up, or take it out of the inventory, and run again.",
        )
    stranded = [host for host in servers(hosts) if host.is_stranded]
    if stranded:
        raise KeelError.unchanged(
            f"{names(stranded)}: {stranded[0].membership.damage}, and no other server can give it back.",
            f"Copy the newest snapshot in {layout.SNAPSHOTS} to the controller. Then reset the servers, which deletes "
            "their data and their automatic snapshots, and run restore with that copy and the server token.",
        ).about(host.name for host in stranded)
    remembering = [host for host in hosts if host.joined]
    if remembering:
        raise KeelError.unchanged(
            f"No server belongs to a cluster, but {names(remembering)} remembers "
            f"{remembering[0].membership.cluster_name}.",
            "Add that cluster's servers to the inventory, set keel_join_url or, if its servers are lost, run restore. "
            "To start anew, reset those hosts, which deletes their data and any automatic snapshots.",
        ).about(host.name for host in remembering)
    if not all(any(role in host.roles for host in hosts) for role in (roles.ETCD, roles.CONTROL_PLANE)):
        raise KeelError.unchanged(
            "A new cluster needs a host in the group server, or hosts in both etcd and kube_control_plane.",
            "Add them, or set keel_join_url to join a cluster that exists.",
        )
    return min((host for host in hosts if roles.ETCD in host.roles), key=lambda host: host.node_name)


def decide(hosts: Sequence[InventoryHost]) -> Decision:
    """`hosts` are those of the run and every server of the inventory."""
    newest = newest_server(hosts)
    if newest is None and outside_urls(hosts):
        return Decision(JOIN_ELSEWHERE)
    if newest is not None and (newest.membership.complete or newest.membership.origin != state.FOUNDED):
        return Decision(JOIN, newest)
    # A founding that was interrupted is finished by the host that began it.
    founder = newest or _founder(hosts)
    if not founder.in_run:
        raise KeelError.unchanged(
            f"There is no cluster yet, and {founder.name}, which would found it, is outside --limit.",
            "Include it, or run without --limit.",
        )
    return Decision(FOUND, founder)
