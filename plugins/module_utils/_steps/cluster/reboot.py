"""Gate a host's reboot or maintenance. The cluster lock spans the time between the gates, since no process can."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from ..._core.errors import KeelError, UnreachableError
from ..._core.model.state import Peer
from ..._core.rules.membership import NotYetError
from ..._host.etcd import cluster_lock
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import health, kube
from .. import fetching, safety
from ..executor import Action, Report, Step, change
from . import dns_pods, drain_check, draining
from .drain_check import Drain

_RETURN_SECONDS = 300


@dataclass(frozen=True)
class Purpose:
    playbook: str
    doing: str
    done: str
    lock_seconds: int
    mark: str


REBOOT = Purpose("site", "reboots", "rebooted", 900, "true")
MAINTENANCE = Purpose("maintain", "is in maintenance", "maintained", 3600, draining.MAINTENANCE)


def _node(store: Datastore, name: str) -> Peer:
    member = store.member(name)[0]
    if member is None:
        raise KeelError(f"{name} is not a member of the cluster. Run site on it first.")
    return member.node


def _holder(name: str, purpose: Purpose) -> str:
    return f"{name} {purpose.doing}"


def _uncordon(host: Host, name: str, ends_maintenance: bool) -> None:
    host.clock.retry(
        lambda: draining.uncordon(host.kube, name, ends_maintenance=ends_maintenance), UnreachableError, 60
    )


def _hand_lock_over(
    host: Host, lock: Lock, store: Datastore, node: Peer, purpose: Purpose, was_in_service: bool
) -> None:
    """The drain has taken its time, so the gates are tried again."""
    try:
        safety.check_pause(host, node, store.view(), etcd=True, api=True)
        lock.leave_for(purpose.lock_seconds)
    except KeelError as error:
        _uncordon(host, node.name, was_in_service)
        state = "is back in service" if was_in_service else "stays cordoned"
        raise KeelError(f"{error.explanation} {node.name} was not {purpose.done}, and {state}.") from None


def before(host: Host, asked: Drain, drain_seconds: int, *, pods_only: bool, purpose: Purpose = REBOOT) -> Step:
    name = asked.name
    with fetching.cluster(host) as (_, store, _view):
        node = _node(store, name)
        drain_check.require_no_loss(host, [asked], ends_all=not pods_only)
        needs_lock = node.is_server and not pods_only
        with Lock(host.clock, store.etcd, _holder(name, purpose)) as lock:
            if needs_lock:
                # An interrupted reboot of this same host may have left the lock behind.
                yield Action(lambda: cluster_lock.release(store.etcd, _holder(name, purpose)))
                yield Action(lock.take)
                yield Report(warnings=safety.check_pause(host, node, store.view(), etcd=True, api=True))
            found = host.clock.retry(lambda: host.kube.node(name), UnreachableError, 60)
            if found is not None and kube.is_ready(found):
                drain = functools.partial(draining.drain, unmanaged=False, mark=purpose.mark)
                yield change("drain", name, drain, host, found, drain_seconds)
            elif found is not None:
                # Its kubelet may never end an evicted pod. But it may be Ready again at any moment, and take new ones.
                yield change("cordon", name, draining.cordon_patiently, host, found, purpose.mark)
            if needs_lock:
                was_in_service = not draining.is_in_maintenance(found)
                yield Action(lambda: _hand_lock_over(host, lock, store, node, purpose, was_in_service))
    yield Report({"boot_id": found["status"]["nodeInfo"]["bootID"] if found else ""})


def _check_back(host: Host, view: View, node: Peer, old_boot_id: str) -> None:
    members = fetching.etcd_members(host, view).probed() if node.has_etcd else []
    if node.has_etcd and not any(each.healthy and each.ip == node.ip for each in members):
        raise NotYetError("its etcd is not healthy")
    if node.has_control_plane and not health.api_is_ready(host, node.ip):
        raise NotYetError("its API server is not ready")
    found = host.kube.node(node.name)
    if found is not None and (not kube.is_ready(found) or found["status"]["nodeInfo"]["bootID"] == old_boot_id):
        raise NotYetError("its Node is not Ready")


def _await_return(host: Host, store: Datastore, view: View, node: Peer, old_boot_id: str, purpose: Purpose) -> Report:
    passing = (NotYetError, UnreachableError)
    try:
        host.clock.retry(lambda: _check_back(host, view, node, old_boot_id), passing, _RETURN_SECONDS, pause=1)
    except passing as error:
        raise KeelError(
            f"{node.name} is not back after {_RETURN_SECONDS} s: {error}. No other host was touched. "
            f"Look at `journalctl -u 'kubekeel-*'` on it, and run {purpose.playbook}."
        ) from None
    finally:
        locked = cluster_lock.release(store.etcd, _holder(node.name, purpose))
    warning = f"The cluster lock ran out while {node.name} was {purpose.done}, so another run may have been at work."
    return Report(warnings=[warning] if node.is_server and old_boot_id and not locked else [])


def after(host: Host, name: str, old_boot_id: str, purpose: Purpose = REBOOT) -> Step:
    with fetching.cluster(host, seconds=_RETURN_SECONDS) as (_, store, view):
        node = _node(store, name)
        yield Action(lambda: _await_return(host, store, view, node, old_boot_id, purpose))
    found = host.clock.retry(lambda: host.kube.node(name), UnreachableError, 60)
    if draining.is_cordoned_by_us(found) and (purpose is MAINTENANCE or not draining.is_in_maintenance(found)):
        yield change("uncordon", name, _uncordon, host, name, True)
        yield Action(lambda: dns_pods.settle(host))


def give_up(host: Host, name: str, purpose: Purpose) -> Step:
    """The node stays cordoned. Without the lock in the way, `site` can repair it."""
    with fetching.cluster(host) as (_, store, _view):
        yield Action(lambda: cluster_lock.release(store.etcd, _holder(name, purpose)))
