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
from ..._core.outcome import Change
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.linux import facts
from ..._host.remote import health, kube
from ..._host.remote.kube import Kube, Object, RejectedError
from ..._host.remote.kube_apply import Applier, UnknownKindError
from ..._host.store import node_files
from .. import executor, fetching, firewall
from ..executor import Action, Report, Step, change
from . import credentials, draining, etcd_space, manifests, network_policies, trial_write

_SECONDS = 180
_DNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"


def _check_nodes(api: Kube, wanted: Sequence[LabelsAndTaints], *, ready: bool) -> None:
    nodes, late = _nodes(api), []
    for each in wanted:
        if each.name not in nodes:
            late.append(f"{each.name} has not registered")
        elif ready and not kube.is_ready(nodes[each.name]):
            late.append(f"{each.name} is not Ready ({kube.condition(nodes[each.name], 'Ready').get('message', '')})")
    if late:
        raise UnreachableError("; ".join(late[:10]))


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


def _dns_pods(api: Kube) -> Iterator[Object]:
    return api.items("/api/v1/namespaces/kube-system/pods", labelSelector="k8s-app=kube-dns")


def _check_dns(api: Kube) -> None:
    deployment = api.get(_DNS) or {}
    status = deployment.get("status", {})
    observed = status.get("observedGeneration") == deployment.get("metadata", {}).get("generation")
    if observed and status.get("availableReplicas") and status.get("updatedReplicas") == status.get("replicas"):
        return
    causes = []
    for pod in _dns_pods(api):
        states = [each["state"].get("waiting", {}) for each in pod["status"].get("containerStatuses", [])]
        causes += [each.get("message") or each.get("reason") for each in (*states, kube.condition(pod, "PodScheduled"))]
    raise UnreachableError(
        f"CoreDNS is not available ({'; '.join(dict.fromkeys(filter(None, causes))) or 'it is not ready'})"
    )


def _working_dns_image(api: Kube) -> str:
    """A new image cannot be tried before it is saved, but the earlier one's pods stay until it works."""
    images = {pod["spec"]["containers"][0]["image"] for pod in _dns_pods(api) if kube.is_ready(pod)}
    return str(images.pop()) if len(images) == 1 else ""


def _save_dns_image(host: Host, image: str) -> None:
    def with_image(record: Record) -> Record:
        shared = replace(record.settings, coredns_image=image)
        return record if shared == record.settings else record.changed(settings=shared)

    with fetching.cluster(host) as (_, store, _view):
        store.update(with_image)


class _Configuration:
    def __init__(self, host: Host, record: Record, theirs: Sequence[Object]) -> None:
        self._host, self._shared, self._theirs = host, record.settings, theirs
        self._applier = Applier(host.kube)
        # With another pod network, nothing can be Ready until the operator has installed it.
        self._builtin = record.settings.cni == "builtin"
        self._is_adopted = bool(record.adoption.shared)

    def _apply(self, documents: Sequence[Object]) -> Step:
        """An object among the operator's takes the place of ours."""
        replaced = set(map(manifests.identity, self._theirs))
        for document in documents:
            if manifests.identity(document) not in replaced:
                attempt = functools.partial(manifests.apply, self._applier, document)
                yield from executor.retrying(
                    self._host.clock, attempt, (UnreachableError, UnknownKindError), _SECONDS, 0.5
                )

    def _adopted_dns(self, image: str) -> Step:
        """It is the operator's, but for an image that the inventory has named."""
        api = self._host.kube
        found = self._host.clock.retry(lambda: api.get(_DNS), UnreachableError, _SECONDS) if image else None
        for container in found["spec"]["template"]["spec"]["containers"][:1] if found else ():
            if container["image"] != image:
                patch = {"spec": {"template": {"spec": {"containers": [{"name": container["name"], "image": image}]}}}}
                yield change(
                    "move", f"CoreDNS to {image}", api.send, "PATCH", _DNS, patch, "strategic-merge-patch+json"
                )

    def _dns(self, image: str) -> Step:
        if self._is_adopted:
            return self._adopted_dns(image)
        host, stated = self._host, node_files.require(self._host).config.settings
        forward = bool(
            stated.resolvers if stated.dns_servers else facts.upstream_resolvers(host, facts.resolv_conf(host))
        )
        return self._apply(addons.dns(replace(self._shared, coredns_image=image), stated.dns_servers, forward=forward))

    def _await_dns(self) -> None:
        api = self._host.kube
        try:
            self._host.clock.retry(lambda: _check_dns(api), UnreachableError, _SECONDS, pause=0.5)
        except UnreachableError as error:
            image = _working_dns_image(api)
            if image in ("", self._shared.coredns_image) or not executor.execute(self._dns(image)).changes:
                raise
            _save_dns_image(self._host, image)
            raise UnreachableError(f"{error}. The cluster is back on the image {image}") from None

    def run(self, wanted: Sequence[LabelsAndTaints]) -> Step:
        api, retry = self._host.kube, self._host.clock.retry
        yield from self._apply(addons.access())
        yield Action(
            lambda: retry(lambda: _check_nodes(api, wanted, ready=self._builtin), UnreachableError, _SECONDS, 0.5)
        )
        nodes = retry(lambda: _nodes(api), UnreachableError, _SECONDS, pause=0.5)
        for each in wanted:
            node = nodes.get(each.name)
            if node and labels_and_taints.patch(each, node):
                labelled = Change("label", each.name, after=json.dumps(each.labels) + "\n")
                yield Action(functools.partial(_label, api, each, node), [labelled])
            if draining.is_cordoned_by_us(node):
                yield change("uncordon", each.name, draining.uncordon, api, each.name)
        # After the nodes, so that the scheduler can spread its pods.
        yield from self._dns(self._shared.coredns_image)
        yield from manifests.run(self._host.clock, self._applier, self._theirs)
        if self._builtin and self._shared.kube_proxy:
            yield Action(self._await_dns)


def admit_administrators(host: Host) -> Step:
    """The role bindings without which a kubeconfig is of no use. One that exists may be the operator's, and stays."""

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


def run(host: Host, wanted: Sequence[LabelsAndTaints], theirs: Sequence[Object]) -> Step:
    with fetching.cluster(host, seconds=60) as (node_state, store, view):
        record, members, access = view.record, store.members(), credentials.access(host, view, store)
        yield from etcd_space.disarm(host, view)
        yield Action(lambda: _try_writing(host, store, view))
    try:
        yield from _Configuration(host, record, theirs).run(wanted)
    except UnreachableError as error:
        raise KeelError(
            f"The cluster is not working after {_SECONDS} s: {error}. "
            "Look at `journalctl -u 'kubekeel-*'` on the hosts named, correct the cause, and run site again."
        ) from None
    nodes = [members[each.name].node for each in wanted if each.name in members]
    values = {"cluster_name": record.name, "kubernetes_version": record.versions.kubernetes, "access": access}
    yield Report(values, firewall.blocked_kubelets(host, node_state.node, nodes))
    if network_policies.are_ignored(host.kube, record.settings):
        yield Report(warnings=(network_policies.WARNING,))
