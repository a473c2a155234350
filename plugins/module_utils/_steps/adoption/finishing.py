"""The phase `finish` encrypts Secrets and ends kubeadm's credentials. It cannot be undone."""

from __future__ import annotations

import functools
from dataclasses import replace
from pathlib import Path

from ..._core import layout
from ..._core.adoption import section
from ..._core.adoption.found import Found
from ..._core.backups import names
from ..._core.errors import KeelError
from ..._core.model.record import Record
from ..._core.prose import first_few
from ..._host.adoption import stash
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote import kube
from ..._host.store import aside, node_files, snapshots
from ..._host.store.node_files import NodeState
from .. import fetching
from ..executor import Action, Report, Step, change
from ..restore import snapshot
from ..retiring import scrubbing
from ..rotation import reencryption
from . import etcd_home, leftovers, proxy_fence, static_pods

_SECRETS = "/api/v1/namespaces/kube-system/secrets"
# Kubespray's timer runs kubeadm.
_RENEWAL_TIMER = "k8s-certs-renew.timer"
# `kubeadm upgrade` and Kubespray copy etcd's data here.
_BACKUPS = ((f"{layout.KUBERNETES_CONFIG}/tmp", "kubeadm-backup-etcd-*"), ("/var/backups", "etcd-*"))
# A value in plain text is protobuf or JSON.
_PLAIN = (b"k8s\x00", b"{")


def _entering(phase: str, record: Record) -> Record:
    providers = record.adoption.providers if phase else ()
    if record.adoption.phase in (phase, ""):
        return record
    return record.changed(adoption=replace(record.adoption, phase=phase, providers=providers))


def _check_all_are_ours(host: Host, store: Datastore, view: View) -> None:
    """A member confirms only what its running services use."""
    nodes = [
        each["metadata"]["name"] for each in proxy_fence.patiently(host, lambda: list(host.kube.items(kube.NODES)))
    ]
    if left := sorted({*nodes, *(each.name for each in view.server_list.servers)} - set(store.confirmations())):
        raise KeelError(
            f"kubeadm still runs {first_few(left, 20)}, so the adoption holds before finish. Add that host to the "
            "inventory or, if it is gone, delete its Node, and run again."
        )


def commit(host: Host) -> Step:
    # Later on, a killed run may have left etcd stopped, which the next update mends.
    if node_files.require(host).trust.adoption.phase != section.BEGUN:
        return
    with fetching.cluster(host, 60) as (node_state, store, view):
        if view.record.adoption.phase == section.BEGUN:
            _check_all_are_ours(host, store, view)
            path = snapshot.new_path(host, node_state, view.record, "adoption")
            yield change("save", f"a snapshot: {path}", snapshot.take, host, node_state, store, path)
            yield change("enter", "the phase finish", store.update, functools.partial(_entering, section.ENCRYPTING))


def _end_tokens(host: Host) -> Step:
    """kubeadm-certs holds the CAs' keys for joining servers."""
    secrets = proxy_fence.patiently(host, lambda: list(host.kube.items(_SECRETS)))
    for secret in secrets:
        name = secret["metadata"]["name"]
        if secret.get("type") == "bootstrap.kubernetes.io/token" or name == "kubeadm-certs":
            delete = functools.partial(host.kube.send, "DELETE", f"{_SECRETS}/{name}")
            yield change("delete", f"the Secret kube-system/{name}", proxy_fence.patiently, host, delete)


def _earlier_forms(record: Record) -> tuple[bytes, ...]:
    providers = (
        (kind, each.get("keys", ())) for provider in record.adoption.providers for kind, each in provider.items()
    )
    return (*_PLAIN, *(f"k8s:enc:{kind}:v1:{key['name']}:".encode() for kind, keys in providers for key in keys))


def encrypt(host: Host) -> Step:
    with fetching.cluster(host, 60) as (_, store, view):
        record, confirmed = view.record, store.confirmations()
        if record.adoption.phase != section.ENCRYPTING:
            return
        versions = {name: (each.epoch, each.generation) for name, each in confirmed.items()}
        if late := [each.name for each in view.server_list.control_plane if versions.get(each.name) != record.version]:
            raise KeelError(f"{', '.join(late)} may still write Secrets as kubeadm did. Run again with every server.")
        yield from _end_tokens(host)
        yield from proxy_fence.remove(host)
        left = functools.partial(reencryption.secrets_in, store.etcd, b"/registry/secrets/", _earlier_forms(record))
        yield from reencryption.rewrite(host, host.kube, left, "The adoption is held in phase finish")
        yield change("drop", "kubeadm's encryption providers", store.update, functools.partial(_entering, ""))


def _check_etcd_is_done(host: Host, node_state: NodeState) -> None:
    """An update only warns if it must put off the scrub or the move."""
    with fetching.cluster(host, 60) as (_, store, view):
        if scrubbing.left(host, store, view) or etcd_home.is_exposed(host, node_state):
            raise KeelError(
                "The adoption is held in phase finish, because etcd's data is still in kubeadm's directory, or its "
                "files still hold Secrets as kubeadm stored them. See the warnings above, and run again."
            )


def _put_credentials_aside(host: Host, node_state: NodeState, found: Found) -> Step:
    """A file that a static pod mounts stays."""
    for path in found.credentials:
        pods = [f"{name}-{found.node_name}" for name, mounted in found.static_pods.items() if path in mounted]
        if (
            pods
            and path.endswith(".conf")
            and node_state.node.has_control_plane
            and not static_pods.is_ours(host, path)
        ):
            yield Action(functools.partial(stash.keep_copy, host, path))
            yield from static_pods.take_over(host, path, pods)
        elif not pods and (host.disk.exists(path) or host.disk.link_target(path)):
            yield change("move aside", path, stash.put, host, path)
    if host.disk.exists(Path(layout.UNITS, _RENEWAL_TIMER)) and not stash.is_masked(host, _RENEWAL_TIMER):
        yield change("mask", _RENEWAL_TIMER, stash.mask, host, _RENEWAL_TIMER)
    yield from leftovers.kubeadm_files(host, node_state, Path(layout.ADOPTION), found)
    yield change("move", f"kubeadm's files to {layout.ASIDE}", aside.move, host, layout.ADOPTION)


def _earlier_copies(host: Host, node_state: NodeState) -> Report:
    disk, trust = host.disk, node_state.trust
    scheduled = snapshots.patterns_of_kind(trust, node_state.node.name, names.SCHEDULED)
    expiring = leftovers.expiring(host, node_state)
    ours = [*expiring, *files.matching(disk, layout.SNAPSHOTS, scheduled)]
    folders = [layout.SNAPSHOTS, *filter(None, (found.etcd_data for found in stash.every_saved(host).values()))]
    loose = [path for folder in folders for path in disk.glob(folder, "*") if path not in ours]
    theirs = [
        *(path for path in loose if disk.exists(path) and not disk.is_directory(path)),
        *(path for folder, pattern in _BACKUPS for path in disk.glob(folder, pattern)),
    ]
    return Report({"expiring": list(map(str, ours)), "kept": list(map(str, theirs))})


def retire(host: Host) -> Step:
    node_state = node_files.require(host)
    if stash.is_under_way(host):
        if node_state.trust.adoption.phase:
            raise KeelError.unchanged("The adoption has not come to its end on this host.", "Run adopt.")
        if node_state.node.has_etcd:
            _check_etcd_is_done(host, node_state)
        yield from _put_credentials_aside(host, node_state, stash.saved(host))
    yield _earlier_copies(host, node_state)
