"""The gates before and after a host's reboot. The cluster lock spans both, since no process can."""

from __future__ import annotations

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
from . import draining

_LOCK_SECONDS = 900
_RETURN_SECONDS = 300


def _node(store: Datastore, name: str) -> Peer:
    member = store.member(name)[0]
    if member is None:
        raise KeelError(f"{name} is not a member of the cluster. Run site on it first.")
    return member.node


def _holder(node: Peer) -> str:
    return f"{node.name} reboots"


def _uncordon(host: Host, name: str) -> None:
    host.clock.retry(lambda: draining.uncordon(host.kube, name), UnreachableError, 60)


def _hand_lock_over(host: Host, lock: Lock, store: Datastore, node: Peer) -> None:
    """The drain has taken its time, so the gates are tried again."""
    try:
        safety.check_pause(host, node, store.view(), etcd=True, api=True)
        lock.leave_for(_LOCK_SECONDS)
    except KeelError as error:
        _uncordon(host, node.name)
        raise KeelError(f"{error.explanation} {node.name} was drained, and is back in service, not rebooted.") from None


def before(host: Host, name: str, drain_seconds: int, *, pods_only: bool) -> Step:
    with fetching.cluster(host) as (_, store, _view):
        node = _node(store, name)
        needs_lock = node.is_server and not pods_only
        with Lock(host.clock, store.etcd, _holder(node)) as lock:
            if needs_lock:
                # An interrupted reboot of this same host may have left the lock behind.
                yield Action(lambda: cluster_lock.release(store.etcd, _holder(node)))
                yield Action(lock.take)
                yield Report(warnings=safety.check_pause(host, node, store.view(), etcd=True, api=True))
            found = host.clock.retry(lambda: host.kube.node(name), UnreachableError, 60)
            if found is not None and kube.is_ready(found):
                yield change("drain", name, lambda: draining.drain(host, found, drain_seconds, unmanaged=False))
            if needs_lock:
                yield Action(lambda: _hand_lock_over(host, lock, store, node))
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


def _await_return(host: Host, store: Datastore, view: View, node: Peer, old_boot_id: str) -> Report:
    passing = (NotYetError, UnreachableError)
    try:
        host.clock.retry(lambda: _check_back(host, view, node, old_boot_id), passing, _RETURN_SECONDS, pause=1)
    except passing as error:
        raise KeelError(
            f"{node.name} is not back after {_RETURN_SECONDS} s: {error}. No other host was touched. "
            "Look at `journalctl -u 'kubekeel-*'` on it, and run site."
        ) from None
    finally:
        locked = cluster_lock.release(store.etcd, _holder(node))
    warning = f"The cluster lock ran out while {node.name} rebooted, so another run may have been at work meanwhile."
    return Report(warnings=[warning] if node.is_server and old_boot_id and not locked else [])


def after(host: Host, name: str, old_boot_id: str) -> Step:
    with fetching.cluster(host, seconds=_RETURN_SECONDS) as (_, store, view):
        node = _node(store, name)
        yield Action(lambda: _await_return(host, store, view, node, old_boot_id))
    if draining.is_cordoned_by_us(host.clock.retry(lambda: host.kube.node(name), UnreachableError, 60)):
        yield change("uncordon", name, _uncordon, host, name)
