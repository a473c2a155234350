"""Which hosts a play is for."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ..module_utils._core.model import roles
from ..module_utils._core.model.survey import InventoryHost
from ._registered import REFRESH, RESTORE, ROTATION, STAGED, UPGRADE, Registered


def _is_current(run: Registered, host: InventoryHost) -> bool:
    return host.membership.complete and host.membership.epoch >= run.plan.epoch


def _is_pending(run: Registered, host: InventoryHost) -> bool:
    return bool(run.of(host.name, REFRESH).get("pending"))


def _nodes(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if _is_current(run, host)]


def _pending(run: Registered) -> list[InventoryHost]:
    """Control planes first: the first server to pass its gate saves the shared settings."""
    found = [host for host in _nodes(run) if _is_pending(run, host)]
    return sorted(found, key=lambda host: roles.CONTROL_PLANE not in host.roles)


def _founder(run: Registered) -> list[InventoryHost]:
    return [host for host in run.reachable if host.name == run.plan.founder]


def _joining(run: Registered) -> list[InventoryHost]:
    return [
        host
        for host in run.reachable
        if not _is_current(run, host) or (not roles.is_server(host.roles) and _is_pending(run, host))
    ]


def _waiting(run: Registered) -> list[str]:
    return list(run.of_cluster(ROTATION).get("waiting", ()))


def _rotating(run: Registered) -> list[InventoryHost]:
    nodes = {host.node_name: host for host in _nodes(run)}
    return [nodes[name] for name in _waiting(run) if name in nodes]


def _survivors(run: Registered) -> list[InventoryHost]:
    return [] if run.plan.founder else [host for host in run.reachable if host.membership.node.has_etcd]


def restoring(run: Registered) -> list[InventoryHost]:
    def progress(host: InventoryHost) -> tuple[int, int]:
        examined = run.of(host.name, RESTORE)
        return examined.get("epoch", 0), examined.get("revision", 0)

    # Later steps register over the survivors' results, so the one that has staged is remembered by that.
    staged = [host for host in _survivors(run) if run.of(host.name, STAGED)]
    return _founder(run) or staged or sorted(_survivors(run), key=progress, reverse=True)[:1]


def _outdated(component: str, run: Registered) -> list[InventoryHost]:
    """A node whose last change has not passed its gate counts too."""
    target = run.plan.versions
    if component == "kubelet" and run.of_cluster(UPGRADE).get("behind"):
        return []
    found = []
    for host in _nodes(run):
        seen = host.membership
        applies, done = {
            "etcd": (seen.node.has_etcd, seen.running.etcd == target.etcd),
            "control_plane": (seen.node.is_server, seen.running.kubernetes == target.kubernetes),
            "kubelet": (seen.node.runs_pods, seen.kubelet_version == target.kubernetes),
        }[component]
        if applies and (seen.on_trial or not done):
            found.append(host)
    return found


_KINDS: dict[str, Callable[[Registered], list[InventoryHost]]] = {
    "reachable": lambda run: run.reachable,
    "any": lambda run: run.any,
    "founder": _founder,
    "joined": _nodes,
    "pending": _pending,
    "joining": _joining,
    "leaving": lambda run: [host for host in run.reachable if host.is_named(run.plan.given.get("nodes", ()))],
    "rotating": _rotating,
    "unfinished": lambda run: run.any if _waiting(run) else [],
    "rotated": lambda run: _nodes(run) if run.of_cluster(ROTATION).get("changed") and not _waiting(run) else [],
    "survivors": _survivors,
    "restoring": restoring,
    "restored": lambda run: [host for host in run.reachable if host.survey.restore],
    "rehearsing": lambda run: run.reachable if run.variables.get("ansible_check_mode") else [],
    **{f"old_{each}": functools.partial(_outdated, each) for each in ("etcd", "control_plane", "kubelet")},
}


def hosts(run: Registered, kind: str) -> list[InventoryHost]:
    """A last word `servers` or `agents` narrows any kind."""
    kind, _, narrowed = kind.partition(" ")
    return [
        host for host in _KINDS[kind](run) if not narrowed or roles.is_server(host.roles) == (narrowed == "servers")
    ]
