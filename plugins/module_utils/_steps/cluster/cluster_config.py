from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Sequence
from http import HTTPStatus

from ..._core.components import addons, labels_and_taints
from ..._core.components.labels_and_taints import LabelsAndTaints
from ..._core.errors import KeelError, UnreachableError
from ..._core.outcome import Change
from ..._core.prose import first_few
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import health, kube
from ..._host.remote.kube import Kube, Object, RejectedError
from ..._host.remote.kube_apply import Applier
from ..._host.store import node_files
from .. import executor, fetching, firewall
from ..addons import installing
from ..addons.wanted import Wanted
from ..executor import Action, Report, Step, change
from ..network import switching
from . import credentials, dns, draining, etcd_space, manifests, scrape_targets, trial_write

_SECONDS = 180
_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_WEBHOOKS = ("validatingwebhookconfigurations", "mutatingwebhookconfigurations", "validatingadmissionpolicybindings")


def _check_nodes(api: Kube, wanted: Sequence[LabelsAndTaints], *, ready: bool) -> None:
    nodes, late = _nodes(api), []
    for each in wanted:
        if each.name not in nodes:
            late.append(f"{each.name} has not registered")
        elif ready and not kube.is_ready(nodes[each.name]):
            late.append(f"{each.name} is not Ready ({kube.condition(nodes[each.name], 'Ready').get('message', '')})")
    if late:
        raise UnreachableError(first_few(late, 10, "; "))


def _nodes(api: Kube) -> dict[str, Object]:
    return {node["metadata"]["name"]: node for node in api.items(kube.NODES)}


def _label(api: Kube, wanted: LabelsAndTaints, node: Object | None) -> None:
    while node and (patch := labels_and_taints.patch(wanted, node)):
        try:
            api.patch(f"{kube.NODES}/{wanted.name}", patch)
            return
        except RejectedError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
        node = api.node(wanted.name)


def _configure_nodes(host: Host, wanted: Sequence[LabelsAndTaints], *, ready: bool) -> Step:
    api, retry = host.kube, host.clock.retry
    yield Action(lambda: retry(lambda: _check_nodes(api, wanted, ready=ready), UnreachableError, _SECONDS, 0.5))
    nodes = retry(lambda: _nodes(api), UnreachableError, _SECONDS, pause=0.5)
    for each in wanted:
        node = nodes.get(each.name)
        if node and labels_and_taints.patch(each, node):
            labelled = Change(
                "label", each.name, after="".join(f"{key}={value}\n" for key, value in each.labels.items())
            )
            yield Action(functools.partial(_label, api, each, node), [labelled])
        if draining.is_in_maintenance(node):
            yield Report(warnings=[f"{each.name} is in maintenance, and stays cordoned until maintain has finished."])
        elif draining.is_cordoned_by_us(node):
            yield change("uncordon", each.name, draining.uncordon, api, each.name)


def _has_webhooks(api: Kube) -> bool:
    with contextlib.suppress(KeelError):
        return any((api.get(f"{_ADMISSION}/{kind}?limit=1") or {}).get("items") for kind in _WEBHOOKS)
    return False


def admit_administrators(host: Host) -> Step:
    """A role binding that exists may be the operator's, and stays."""

    def create() -> Step:
        for document in addons.access():
            if host.kube.get(kube.path_of(document)) is None:
                yield from manifests.apply(Applier(host.kube), document)

    node = node_files.require(host).node
    if node.has_control_plane and health.api_is_ready(host, node.ip):
        yield from executor.retrying(host.clock, create, UnreachableError, _SECONDS)


def _try_writing(host: Host, store: Datastore, view: View) -> None:
    if etcd_space.is_full(host, view):
        raise etcd_space.full_error(host, view)
    try:
        host.clock.retry(lambda: trial_write.run(host, store), UnreachableError, _SECONDS, pause=0.5)
    except UnreachableError as error:
        raise KeelError(f"The cluster takes no write after {_SECONDS} s: {error}. Run status.") from None


def run(
    host: Host,
    wanted: Sequence[LabelsAndTaints],
    theirs: Sequence[Object],
    charts: Wanted,
    skip: Collection[str] = (),
) -> Step:
    objects = manifests.Objects(host, [dns.marked(each) for each in theirs], skips_theirs="manifests" in skip)
    with fetching.cluster(host, seconds=60) as (node_state, store, view):
        record, members, access = view.record, store.members(), credentials.access(host, view, store)
        yield from etcd_space.disarm(host, view)
        if theirs and _has_webhooks(host.kube):
            yield from objects.offer_theirs()
        yield Action(lambda: _try_writing(host, store, view))
    shared, coredns = record.settings, dns.Dns(host, record, objects)
    installation = installing.Installation(host, record, objects, charts)
    try:
        if "nodes" not in skip:
            yield from objects.apply(addons.access())
            # With another pod network, nothing can be Ready until that is installed.
            yield from _configure_nodes(host, wanted, ready=shared.cni == "builtin")
            yield from switching.run(host, shared, [each.name for each in wanted])
            # CoreDNS comes after the nodes, so that the scheduler can spread its pods.
            yield from coredns.apply(shared.coredns_image)
            yield from scrape_targets.run(host, objects, shared, [member.node for member in members.values()])
        if "charts" not in skip:
            yield from installation.run(saves="nodes" in skip)
        yield from objects.apply_theirs()
        if shared.cni == "builtin" and shared.kube_proxy and "nodes" not in skip:
            yield Action(coredns.wait)
        yield from installation.wait()
    except UnreachableError as error:
        raise KeelError(
            f"The cluster is not working after {_SECONDS} s: {error}. "
            "Look at `journalctl -u 'kubekeel-*'` on the hosts named, correct the cause, and run site again."
        ) from None
    nodes = [members[each.name].node for each in wanted if each.name in members]
    values = {"cluster_name": record.name, "kubernetes_version": record.versions.kubernetes, "access": access}
    yield Report(values, firewall.blocked_kubelets(host, node_state.node, nodes))
