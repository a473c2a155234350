"""Through the API: role bindings, the nodes' labels and taints, CoreDNS and the operator's manifests."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from http import HTTPStatus

from ..._core.components import addons, labels_and_taints
from ..._core.components.labels_and_taints import LabelsAndTaints
from ..._core.errors import KeelError, UnreachableError
from ..._core.model.record import Record
from ..._core.outcome import Change, Outcome
from ..._host.linux import commands, system
from ..._host.remote import kube
from ..._host.remote.kube import Kube, Object, RejectedError
from ..._host.remote.kube_apply import Applier, UnknownKindError
from .. import fetching, firewall
from . import credentials, draining, manifests

_SECONDS = 180
_DNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"


def _apply(applier: Applier, documents: Sequence[Object], theirs: Sequence[Object], *, dry_run: bool) -> list[Change]:
    """An object among the operator's takes the place of ours."""
    changes, replaced = [], set(map(manifests.identity, theirs))
    for document in documents:
        attempt = functools.partial(applier.apply, document, dry_run=dry_run)
        if manifests.identity(document) not in replaced and commands.retry(
            attempt, (UnreachableError, UnknownKindError), _SECONDS, pause=0.5
        ):
            changes.append(Change("apply", manifests.label(document)))
    return changes


def _nodes(api: Kube, wanted: Sequence[LabelsAndTaints], *, ready: bool) -> dict[str, Object]:
    nodes = {node["metadata"]["name"]: node for node in api.items(kube.NODES)}
    late = []
    for each in wanted:
        if each.name not in nodes:
            late.append(f"{each.name} has not registered")
        elif ready and not kube.is_ready(nodes[each.name]):
            late.append(f"{each.name} is not Ready ({kube.condition(nodes[each.name], 'Ready').get('message', '')})")
    if late:
        raise UnreachableError("; ".join(late[:10]))
    return nodes


def _mark(api: Kube, wanted: LabelsAndTaints, node: Object | None, *, dry_run: bool) -> list[Change]:
    patch = labels_and_taints.patch(wanted, node) if node else {}
    if patch and not dry_run:
        try:
            api.patch(f"{kube.NODES}/{wanted.name}", patch)
        except RejectedError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise
            return _mark(api, wanted, api.node(wanted.name), dry_run=dry_run)
    return [Change("label", wanted.name, after=json.dumps(wanted.labels) + "\n")] if patch else []


def _check_dns(api: Kube) -> None:
    deployment = api.get(_DNS) or {}
    status = deployment.get("status", {})
    observed = status.get("observedGeneration") == deployment.get("metadata", {}).get("generation")
    if observed and status.get("availableReplicas") and status.get("updatedReplicas") == status.get("replicas"):
        return
    told = []
    for pod in _dns_pods(api):
        states = [each["state"].get("waiting", {}) for each in pod["status"].get("containerStatuses", [])]
        told += [each.get("message") or each.get("reason") for each in (*states, kube.condition(pod, "PodScheduled"))]
    raise UnreachableError(
        f"CoreDNS is not available ({'; '.join(dict.fromkeys(filter(None, told))) or 'it is not ready'})"
    )


def _dns_pods(api: Kube) -> Iterator[Object]:
    return api.items("/api/v1/namespaces/kube-system/pods", labelSelector="k8s-app=kube-dns")


def _working_dns_image(api: Kube) -> str:
    """A new image cannot be tried before it is saved, but the earlier one's pods stay until it works."""
    images = {pod["spec"]["containers"][0]["image"] for pod in _dns_pods(api) if kube.is_ready(pod)}
    return str(images.pop()) if len(images) == 1 else ""


def _save_dns_image(image: str) -> None:
    def with_image(record: Record) -> Record:
        shared = replace(record.settings, coredns_image=image)
        return record if shared == record.settings else record.changed(settings=shared)

    with fetching.cluster() as (_, store, _view):
        store.update(with_image)


def _configure(
    api: Kube, record: Record, wanted: Sequence[LabelsAndTaints], theirs: Sequence[Object], *, dry_run: bool
) -> list[Change]:
    # With another pod network, nothing can be Ready until the operator has installed it.
    builtin = record.settings.cni == "builtin"
    applier = Applier(api)
    changes = _apply(applier, addons.access(), theirs, dry_run=dry_run)
    nodes = commands.retry(
        lambda: _nodes(api, () if dry_run else wanted, ready=builtin), UnreachableError, _SECONDS, pause=0.5
    )
    for each in wanted:
        changes += _mark(api, each, nodes.get(each.name), dry_run=dry_run)
        if draining.is_cordoned_by_us(nodes.get(each.name)):
            changes.append(Change("uncordon", each.name))
            if not dry_run:
                draining.uncordon(api, each.name)
    # After the nodes, so that the scheduler can spread its pods.
    forward = bool(system.upstream_resolvers(system.resolv_conf()))
    changes += _apply(applier, addons.dns(record.settings, forward=forward), theirs, dry_run=dry_run)
    changes += manifests.run(applier, theirs, dry_run=dry_run)
    if builtin and record.settings.kube_proxy and not dry_run:
        try:
            commands.retry(lambda: _check_dns(api), UnreachableError, _SECONDS, pause=0.5)
        except UnreachableError as error:
            image = _working_dns_image(api)
            ours = addons.dns(replace(record.settings, coredns_image=image), forward=forward)
            if image in ("", record.settings.coredns_image) or not _apply(applier, ours, theirs, dry_run=False):
                raise
            _save_dns_image(image)
            raise UnreachableError(f"{error}. The cluster is back on the image {image}") from None
    return changes


def run(wanted: Sequence[LabelsAndTaints], theirs: Sequence[Object], *, dry_run: bool) -> Outcome:
    with fetching.cluster(seconds=60) as (own, store, view):
        record, members, access = view.record, store.members(), credentials.access(view, store)
    try:
        changes = _configure(Kube(), record, wanted, theirs, dry_run=dry_run)
    except UnreachableError as error:
        raise KeelError(
            f"The cluster is not working after {_SECONDS} s: {error}. "
            "Look at `journalctl -u 'kubekeel-*'` on the hosts named, correct the cause, and run site again."
        ) from None
    blocked = firewall.blocked_kubelets(own.node, [members[each.name].node for each in wanted if each.name in members])
    values = {"cluster_name": record.name, "kubernetes_version": record.versions.kubernetes, "access": access}
    return Outcome(tuple(changes), values, blocked)
