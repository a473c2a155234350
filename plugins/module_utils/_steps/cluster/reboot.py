"""The gates before and after a host's reboot. The cluster lock spans both, since no process can."""

from __future__ import annotations

import contextlib

from ..._core.errors import KeelError, UnreachableError
from ..._core.model.state import Peer
from ..._core.outcome import Change, Outcome
from ..._core.rules.membership import NotYetError
from ..._host.etcd import cluster_lock
from ..._host.etcd.cluster_lock import Lock
from ..._host.etcd.datastore import Datastore, View
from ..._host.linux import commands
from ..._host.remote import health, kube
from ..._host.remote.kube import Kube
from .. import fetching, safety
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


def _hand_lock_over(lock: Lock, api: Kube, store: Datastore, node: Peer) -> None:
    """The drain has taken its time, so the gates are tried again."""
    try:
        safety.check_pause(node, store.view(), etcd=True, api=True)
        lock.leave_for(_LOCK_SECONDS)
    except KeelError as error:
        commands.retry(lambda: draining.uncordon(api, node.name), UnreachableError, 60)
        raise KeelError(f"{error.explanation} {node.name} was drained, and is back in service, not rebooted.") from None


def before(name: str, drain_seconds: int, *, pods_only: bool, dry_run: bool) -> Outcome:
    with fetching.cluster() as (_, store, _view), contextlib.ExitStack() as stack:
        api, node, lock = Kube(), _node(store, name), None
        if node.is_server and not pods_only and not dry_run:
            # An interrupted reboot of this same host may have left the lock behind.
            cluster_lock.release(store.etcd, _holder(node))
            lock = stack.enter_context(cluster_lock.held(store.etcd, _holder(node)))
        warnings = () if pods_only else safety.check_pause(node, store.view(), etcd=True, api=True)
        found = commands.retry(lambda: api.node(name), UnreachableError, 60)
        drain = found is not None and kube.is_ready(found)
        if found is not None and drain and not dry_run:
            draining.drain(api, found, drain_seconds, unmanaged=False)
        if lock is not None:
            _hand_lock_over(lock, api, store, node)
    boot_id = found["status"]["nodeInfo"]["bootID"] if found else ""
    return Outcome((Change("drain", name),) if drain else (), {"boot_id": boot_id}, warnings)


def _check_back(api: Kube, view: View, node: Peer, old_boot_id: str) -> None:
    if node.has_etcd and not any(each.healthy and each.ip == node.ip for each in fetching.etcd_members(view).probed()):
        raise NotYetError("its etcd is not healthy")
    if node.has_control_plane and not health.api_is_ready(node.ip):
        raise NotYetError("its API server is not ready")
    found = api.node(node.name)
    if found is not None and (not kube.is_ready(found) or found["status"]["nodeInfo"]["bootID"] == old_boot_id):
        raise NotYetError("its Node is not Ready")


def after(name: str, old_boot_id: str, *, dry_run: bool) -> Outcome:
    if dry_run:
        return Outcome()
    with fetching.cluster(seconds=_RETURN_SECONDS) as (_, store, view):
        api, node = Kube(), _node(store, name)
        try:
            commands.retry(
                lambda: _check_back(api, view, node, old_boot_id),
                (NotYetError, UnreachableError),
                _RETURN_SECONDS,
                pause=1,
            )
        except (NotYetError, UnreachableError) as error:
            raise KeelError(
                f"{name} is not back after {_RETURN_SECONDS} s: {error}. No other host was touched. "
                "Look at `journalctl -u 'kubekeel-*'` on it, and run site."
            ) from None
        finally:
            locked = cluster_lock.release(store.etcd, _holder(node))
        uncordoned = commands.retry(lambda: draining.uncordon(api, name), UnreachableError, 60)
    lapsed = node.is_server and bool(old_boot_id) and not locked
    warning = f"The cluster lock ran out while {name} rebooted, so another run may have been at work meanwhile."
    return Outcome((Change("uncordon", name),) if uncordoned else (), warnings=(warning,) if lapsed else ())
