from __future__ import annotations

import contextlib
import functools
from dataclasses import replace

from ..._core import layout
from ..._core.adoption.found import Found
from ..._core.components import units
from ..._core.components.render import Revision
from ..._core.errors import KeelError
from ..._core.model import settings
from ..._core.model.record import Record
from ..._core.model.state import Peer
from ..._host.adoption import stash
from ..._host.etcd import etcd_start
from ..._host.etcd.cluster_lock import Lock
from ..._host.host import Host
from ..._host.linux import files, runtime
from ..._host.store import node_files
from .. import fetching, safety
from ..cluster import cluster_config
from ..executor import Action, Report, Step, change
from ..join.enrolment import Contact
from ..join.join import Join
from ..join.terms import Access, Terms
from ..node import blank_host, identity
from ..node.wanted import Wanted
from . import handover, proxy_fence, rollback, survey


def _enrol(host: Host, wanted: Wanted, access: Access, found: Found) -> None:
    contact = Contact(host, access)
    node = Peer(found.node_name, "", wanted.roles).at(settings.stated_ips(wanted.stated) or found.ips)
    blank_host.check_prepared(host, node.roles, contact.cluster.trust.versions, wanted.stated)
    stash.save(host, found)
    identity.record(host, wanted, node, *contact.enrol(node), access.origin, keeps_data=True, carried=found.variables)


def _enrolled(host: Host, wanted: Wanted, access: Access, seconds: int) -> Step:
    """Returns what was found, and the revision that the node is to run."""
    found = survey.adoptable(host)
    if node_files.load(host) is None:
        yield change("enrol", found.node_name, _enrol, host, wanted, access, found)
    return found, (yield from handover.start_beside(host, wanted, seconds))


def _take_etcd_data(host: Host, found: Found) -> None:
    """The data stays in place. Our etcd has no capability by which root could enter another user's directory."""
    if not host.disk.link_target(layout.ETCD_DATA):
        with contextlib.suppress(FileNotFoundError):
            host.disk.remove_empty_directory(layout.ETCD_DATA)
    rollback.give_etcd_data(host, found, (0, 0))
    files.link(host.disk, layout.ETCD_DATA, found.etcd_data)
    etcd_start.require_data(host, node_files.require(host).identity)


def _stop_theirs(host: Host, found: Found) -> Step:
    """The API server goes before its etcd, and so hands its clients over."""
    pods = [name for name in handover.server_units(found) if name != units.DATASTORE]
    for group in (pods, [units.DATASTORE] if units.DATASTORE in found.manifests else []):
        for name in (each for each in group if host.disk.exists(found.manifests[each])):
            yield change("move aside", found.manifests[name], stash.put, host, found.manifests[name])
        for name in group:
            yield Action(functools.partial(handover.end_pod, host, found, name))
    if found.etcd_unit and not stash.is_masked(host, found.etcd_unit):
        yield change("mask", found.etcd_unit, stash.mask, host, found.etcd_unit)
    if found.etcd_data:
        yield Action(lambda: _take_etcd_data(host, found))


def _swap(host: Host, wanted: Wanted, found: Found, seconds: int) -> Step:
    try:
        yield from _stop_theirs(host, found)
        # The link to etcd's data may lead to a place that its sandbox must be opened to.
        revision = handover.revision_of(host, wanted)
        yield from handover.start_ours(host, revision, (*handover.server_units(found), units.VIP), seconds)
    except KeelError as error:
        yield from rollback.give_back_server(host, found, seconds)
        raise KeelError(f"{error}\nkubeadm's components run on this host again.") from None


def _with_server(found: Found, record: Record) -> Record:
    servers = {**record.adoption.servers, found.node_name: found.variables}
    return (
        record
        if servers == record.adoption.servers
        else record.changed(adoption=replace(record.adoption, servers=servers))
    )


def server(host: Host, wanted: Wanted, access: Access, seconds: int) -> Step:
    found, _ = yield from _enrolled(host, wanted, access, seconds)
    if handover.is_out_of_the_way(host, found, handover.server_units(found)[-1]):
        # The server is down already, and the cluster may have no etcd to give a lock.
        yield from _swap(host, wanted, found, seconds)
    else:
        with (
            fetching.cluster(host, 60) as (node_state, store, view),
            Lock(host.clock, store.etcd, f"{found.node_name} is adopted") as lock,
        ):
            yield Action(lambda: store.update(functools.partial(_with_server, found)))
            yield Action(lock.take)
            yield Report(warnings=safety.check_pause(host, node_state.node, view, etcd=True, api=True))
            yield Action(lock.check)
            yield from _swap(host, wanted, found, seconds)
    yield from cluster_config.admit_administrators(host)


def _take_runtime(host: Host) -> None:
    # This file tells our containerd that the running containers are of its own data directory.
    files.write(host.disk, layout.CONTAINERD_CONFIG, runtime.merged_config(host.disk))
    for unit in (handover.KUBELET, handover.CONTAINERD):
        stash.mask(host, unit)


def _await_no_proxy(host: Host, seconds: int) -> None:
    unit = units.service(units.PROXY)
    if host.systemd.statuses([unit])[unit].active:
        return
    if not handover.within(
        host, seconds, lambda: not host.system.listeners({layout.PROXY_HEALTH_PORT, layout.PROXY_METRICS_PORT})
    ):
        raise KeelError(
            "The pod of kube-proxy does not end. See `kubectl -n kube-system get pods -o wide`, and run again."
        )


def _swap_node(host: Host, revision: Revision, seconds: int) -> Step:
    if not all(stash.is_masked(host, unit) for unit in (handover.KUBELET, handover.CONTAINERD)):
        yield change("mask", f"{handover.KUBELET} and {handover.CONTAINERD}", _take_runtime, host)
    yield from handover.start_ours(host, revision, (units.CONTAINERD, units.KUBELET), seconds)
    if units.PROXY in revision.units:
        yield Action(lambda: proxy_fence.mark(host, is_ours=True))
        yield Action(lambda: _await_no_proxy(host, seconds))


def node(host: Host, wanted: Wanted, access: Access, seconds: int) -> Step:
    """It ends with the usual update, which starts the rest and confirms the record."""
    found, revision = yield from _enrolled(host, wanted, access, seconds)
    try:
        if units.KUBELET in revision.units:
            yield from _swap_node(host, revision, seconds)
        yield from Join(host, wanted, access, Terms(health_seconds=seconds)).under_lock()
    except KeelError as error:
        yield from rollback.give_back_node(host, seconds)
        raise KeelError(f"{error}\nkubeadm's kubelet runs on {found.node_name} again.") from None
