"""Compares the inventory with the cluster's members, so that each host has a row in `status`, and a true cause."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ..model import roles
from ..model.findings import Finding, Kind
from ..model.survey import Absentee, Membership
from .status import NodeStatus, State


@dataclass(frozen=True)
class Inventory:
    surveyed: Sequence[Membership] = ()
    absent: Sequence[Absentee] = ()
    # The names are None if nothing is known of the inventory as a whole.
    unasked: Collection[str] | None = None


def _outsider(name: str, ip: str, node_roles: tuple[str, ...], finding: Finding) -> NodeStatus:
    etcd = State.ABSENT if roles.ETCD in node_roles else State.NONE
    kubelet = State.ABSENT if roles.runs_pods(node_roles) else State.NONE
    return NodeStatus(name, ip, node_roles, etcd=etcd, kubelet=kubelet, findings=(finding,), is_member=False)


def _of_member(host: Absentee) -> Finding:
    return Kind.UNCHECKED.of(silence=host.silence, is_warning=True) if host.silence else Kind.WIPED.of()


def _of_outsider(host: Absentee) -> Finding:
    return Kind.UNKNOWN_HOST.of(silence=host.silence) if host.silence else Kind.NOT_JOINED.of()


def rows(members: Sequence[NodeStatus], inventory: Inventory) -> tuple[NodeStatus, ...]:
    found = {row.name: row for row in members}
    by_address = {row.ip: row.name for row in members}
    listed = {by_address.get(name, name) for name in inventory.unasked or ()}
    for each in inventory.surveyed:
        name = each.node.name
        listed.add(name)
        if name in found:
            found[name] = replace(found[name], findings=each.findings)
        else:
            found[name] = _outsider(name, each.node.ip, each.node.roles, Kind.REMOVED.of())
    for host in inventory.absent:
        names = [by_address.get(name, name) for name in host.names]
        name = next((name for name in names if name in found and name not in listed), "")
        if name:
            found[name] = replace(found[name], findings=(_of_member(host),))
        else:
            name = names[0] if names[0] not in found else f"{names[0]}*"
            found[name] = _outsider(name, "", host.roles, _of_outsider(host))
        listed.add(name)
    is_whole = inventory.unasked is not None
    return tuple(replace(found[name], is_unlisted=is_whole and name not in listed) for name in sorted(found))
