from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..errors import KeelError
from ..inputs import table
from ..inputs.variable import Scope

ETCD = "etcd"
CONTROL_PLANE = "control_plane"
WORKER = "worker"
ALL = (ETCD, CONTROL_PLANE, WORKER)

_SIMPLE = {"server_group": ALL, "agent_group": (WORKER,)}
_SPLIT = {"etcd_group": (ETCD,), "control_plane_group": (CONTROL_PLANE,), "node_group": (WORKER,)}
GROUP_VARIABLES: dict[str, str] = {name: table.default(name) for name in table.names(Scope.GROUPS)}


def any_node(_roles: Collection[str]) -> bool:
    return True


def has_etcd(roles: Collection[str]) -> bool:
    return ETCD in roles


def has_control_plane(roles: Collection[str]) -> bool:
    return CONTROL_PLANE in roles


def is_server(roles: Collection[str]) -> bool:
    return ETCD in roles or CONTROL_PLANE in roles


def runs_pods(roles: Collection[str]) -> bool:
    return WORKER in roles or CONTROL_PLANE in roles


def expand(words: Collection[str]) -> tuple[str, ...]:
    return tuple(role for role in ALL if role in words or "server" in words or (role == WORKER and "agent" in words))


def from_groups(
    host_groups: Collection[str], groups: Mapping[str, Collection[str]], variables: Mapping[str, Any]
) -> tuple[str, ...]:
    names = {variable: variables.get(variable, default) for variable, default in GROUP_VARIABLES.items()}
    for variable in GROUP_VARIABLES:
        if names[variable] not in groups and names[variable] != GROUP_VARIABLES[variable]:
            raise KeelError(f"keel_{variable} names the group {names[variable]!r}, which the inventory lacks. Add it.")
    simple, split = ([names[each] for each in family if groups.get(names[each])] for family in (_SIMPLE, _SPLIT))
    if simple and split:
        raise KeelError(
            f"The inventory mixes the groups {', '.join(simple)} with {', '.join(split)}. "
            "Use either server and agent, or etcd, kube_control_plane and kube_node."
        )
    families = {**_SIMPLE, **_SPLIT}
    return expand([role for each, roles in families.items() if names[each] in host_groups for role in roles])


def has_groups(groups: Mapping[str, Collection[str]], variables: Mapping[str, Any]) -> bool:
    return any(groups.get(variables.get(variable, default)) for variable, default in GROUP_VARIABLES.items())


def cluster_hosts(groups: Mapping[str, Collection[str]], variables: Mapping[str, Any]) -> list[str]:
    return sorted(
        {host for each, default in GROUP_VARIABLES.items() for host in groups.get(variables.get(each, default), ())}
    )


def server_hosts(groups: Mapping[str, Collection[str]], variables: Mapping[str, Any]) -> list[str]:
    names = ("server_group", "etcd_group", "control_plane_group")
    return sorted({host for each in names for host in groups.get(variables.get(each, GROUP_VARIABLES[each]), ())})
