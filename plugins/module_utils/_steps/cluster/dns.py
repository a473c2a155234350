"""Keep CoreDNS as the cluster's settings say, without a moment in which it does not answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.components import coredns
from ..._core.errors import UnreachableError
from ..._core.model.record import Record
from ..._core.rules import applying
from ..._host.host import Host
from ..._host.remote import kube, kube_apply
from ..._host.remote.kube import Kube, Object
from ..._host.store import node_files
from .. import executor, fetching
from ..executor import Report, Step, change
from ..node import pod_resolvers
from . import dns_pods
from .dns_pods import DEPLOYMENT, PODS, SELECTOR
from .manifests import SECONDS, Objects, identity

_CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/coredns"
_SERVICE = "/api/v1/namespaces/kube-system/services/kube-dns"
_REPLACEABLE = {
    ("ConfigMap", "kube-system", "coredns"): _CONFIG_MAP,
    ("Deployment", "kube-system", "coredns"): DEPLOYMENT,
    ("Service", "kube-system", "kube-dns"): _SERVICE,
}
_FROM_MANIFESTS = "kubekeel.cluster/from-manifests"


def marked(document: Object) -> Object:
    """Marks an operator's object that takes the place of one of ours, so that it stays when it leaves the manifests."""
    if identity(document) not in _REPLACEABLE:
        return document
    annotations = {**(document["metadata"].get("annotations") or {}), _FROM_MANIFESTS: "true"}
    return {**document, "metadata": {**document["metadata"], "annotations": annotations}}


def _pods(api: Kube) -> Iterator[Object]:
    return api.items(PODS, labelSelector=SELECTOR)


def _poll_rollout(api: Kube, left: set[str]) -> None:
    deployment = api.get(DEPLOYMENT) or {}
    status = deployment.get("status", {})
    observed = status.get("observedGeneration") == deployment.get("metadata", {}).get("generation")
    if observed and status.get("availableReplicas") and status.get("updatedReplicas") == status.get("replicas"):
        return
    pods, causes = list(_pods(api)), []
    _leave_lost_nodes(api, pods, left)
    for pod in pods:
        states = [each["state"].get("waiting", {}) for each in pod["status"].get("containerStatuses", [])]
        causes += [each.get("message") or each.get("reason") for each in (*states, kube.condition(pod, "PodScheduled"))]
    raise UnreachableError(
        f"CoreDNS is not available ({'; '.join(dict.fromkeys(filter(None, causes))) or 'it is not ready'})"
    )


def _leave_lost_nodes(api: Kube, pods: list[Object], left: set[str]) -> None:
    """A pod on a lost node holds a rollout for five minutes. After a restore, even removed nodes look Ready at first.

    `left` gathers the nodes, so that pods which tolerate a lost one are deleted only once.
    """
    for pod in [each for each in pods if each["spec"].get("nodeName", "") not in ("", *left)]:
        node = pod["spec"]["nodeName"]
        if kube.condition(api.node(node) or {}, "Ready").get("status") == "Unknown":
            api.send("DELETE", f"{PODS}/{pod['metadata']['name']}")
            left.add(node)


def _working_image(api: Kube) -> str:
    """A new image cannot be tried before it is saved, but the earlier one's pods stay until it works."""
    images = {pod["spec"]["containers"][0]["image"] for pod in _pods(api) if kube.is_ready(pod)}
    return str(images.pop()) if len(images) == 1 else ""


def _save_image(host: Host, image: str) -> None:
    def with_image(record: Record) -> Record:
        shared = replace(record.settings, coredns_image=image)
        return record if shared == record.settings else record.changed(settings=shared)

    with fetching.cluster(host) as (_, store, _view):
        store.update(with_image)


class Dns:
    def __init__(self, host: Host, record: Record, objects: Objects) -> None:
        self._host, self._shared, self._objects = host, record.settings, objects
        self._is_foreign = record.carried.is_foreign

    def _get(self, path: str) -> Object:
        return self._host.clock.retry(lambda: self._host.kube.get(path), UnreachableError, SECONDS, 0.5) or {}

    def _wait(self) -> None:
        left: set[str] = set()
        self._host.clock.retry(lambda: _poll_rollout(self._host.kube, left), UnreachableError, SECONDS)

    def _without_effect(self, reason: str, *names: str) -> Step:
        if stated := [f"keel_{name}" for name in names if getattr(self._shared, name)]:
            yield Report(warnings=[f"{' and '.join(stated)} has no effect: {reason}. Make that change there."])

    def _foreign(self, image: str) -> Step:
        """An adopted CoreDNS is the operator's. Only an image that the inventory names is applied."""
        yield from self._without_effect(
            "an adopted CoreDNS is yours", "dns_upstreams", "dns_stub_zones", "dns_replicas"
        )
        if not (found := image and self._get(DEPLOYMENT)):
            return
        container = found["spec"]["template"]["spec"]["containers"][0]
        if container["image"] != image:
            patch = {"spec": {"template": {"spec": {"containers": [{"name": container["name"], "image": image}]}}}}
            arguments = ("PATCH", DEPLOYMENT, patch, "strategic-merge-patch+json")
            yield change("move", f"CoreDNS to {image}", self._host.kube.send, *arguments)

    def _replicas(self, live: Object) -> int:
        """Whoever scales a Deployment owns its count from then on."""
        is_scaled = live.get("spec", {}).get("replicas") and not kube_apply.is_ours(live, "spec", "replicas")
        return self._shared.dns_replicas or (0 if is_scaled else coredns.REPLICAS)

    def _kept(self, listed: list[Object]) -> list[Object]:
        """Returns the operator's objects that are in the cluster, and no longer among the `listed` ones."""
        live = (self._get(path) for key, path in _REPLACEABLE.items() if key not in map(identity, listed))
        return [each for each in live if _FROM_MANIFESTS in each.get("metadata", {}).get("annotations", {})]

    def apply(self, image: str) -> Step:
        if self._is_foreign:
            yield from self._foreign(image)
            return
        node_state, live = node_files.require(self._host), self._get(DEPLOYMENT)
        stated, resolvers = node_state.config.settings, pod_resolvers.servers(self._host, node_state)
        settings = replace(self._shared, coredns_image=image)
        spec = coredns.Spec(settings, stated.dns_servers, bool(resolvers), replicas=self._replicas(live))
        theirs = self._objects.replacing(coredns.objects(spec))
        kept = self._kept(theirs)
        for kind, names in {"ConfigMap": ("dns_upstreams", "dns_stub_zones"), "Deployment": ("dns_replicas",)}.items():
            if any(each["kind"] == kind for each in (*theirs, *kept)):
                yield from self._without_effect(f"the {kind} coredns is yours, from keel_manifests", *names)
        spec = coredns.beside(spec, [*theirs, *kept])
        # New pods must find the Corefile that they were made for, so it cannot wait for the other manifests.
        early = [applying.cleaned(each) for each in theirs if each["kind"] == "ConfigMap"]
        yield from self._objects.apply(early, anyway=True)
        yield from self._objects.apply(
            [each for each in coredns.objects(spec) if identity(each) not in map(identity, kept)]
        )

    def wait(self) -> None:
        try:
            self._wait()
        except UnreachableError as error:
            image = _working_image(self._host.kube)
            if image in ("", self._shared.coredns_image) or not executor.execute(self.apply(image)).changes:
                raise
            _save_image(self._host, image)
            raise UnreachableError(f"{error}. The cluster is back on the image {image}") from None
        dns_pods.settle(self._host)
