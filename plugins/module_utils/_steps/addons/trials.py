"""Tries whether an add-on does its job. Each function raises `FaultError` with the present state if it does not."""

from __future__ import annotations

import calendar
import contextlib
import time
from collections.abc import Collection, Iterator, Sequence
from http import HTTPStatus

from ..._core import ips, values
from ..._core.addons import catalog, objects
from ..._core.errors import KeelError
from ..._core.inputs.addons import INGRESS, LOAD_BALANCER, METRICS, STORAGE
from ..._core.inputs.charts import Chart
from ..._core.inputs.pools import Span
from ..._core.prose import first_few
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from ..._host.remote.kube_apply import Applier
from . import rivals

SECONDS = 180
# A pod or a claim of this age may still be on its way.
_YOUNG_SECONDS = 120
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class FaultError(KeelError):
    """An add-on does not work, or not yet."""


def _label(found: Object) -> str:
    return f"{found['metadata']['namespace']}/{found['metadata']['name']}"


def _listed(words: Sequence[str]) -> str:
    return first_few(words, 5)


def _why(pod: Object) -> str:
    states = (each["state"].get("waiting", {}) for each in pod["status"].get("containerStatuses", ()))
    cause = next(filter(None, (each.get("reason") for each in states)), "")
    return cause or kube.condition(pod, "PodScheduled").get("message") or "not ready"


def _port(pod: Object, name: str) -> Object:
    ports = (port for container in pod["spec"]["containers"] for port in container.get("ports", ()))
    return next((port for port in ports if port.get("name") == name), {})


def given_addresses(service: Object) -> list[str]:
    return [
        each.get("ip") or each.get("hostname") for each in service["status"].get("loadBalancer", {}).get("ingress", ())
    ]


class Trials:
    def __init__(self, host: Host, name: str, chart: Chart, nodes: Collection[str]) -> None:
        """Only the `nodes` that are up are judged."""
        self._host, self._api, self._name, self._chart, self._nodes = host, host.kube, name, chart, nodes
        self._space = f"/api/v1/namespaces/{chart.namespace}"

    def is_young(self, stamp: str) -> bool:
        return self._host.clock.now() - calendar.timegm(time.strptime(stamp, "%Y-%m-%dT%H:%M:%SZ")) < _YOUNG_SECONDS

    def _pods(self) -> list[Object]:
        found = self._api.items(f"{self._space}/pods", labelSelector=f"{catalog.NAME_LABEL}={self._chart.name}")
        return [
            pod
            for pod in found
            if pod["metadata"].get("ownerReferences") and "deletionTimestamp" not in pod["metadata"]
            if pod["status"].get("phase") not in ("Succeeded", "Failed")
            if not pod["spec"].get("nodeName") or pod["spec"]["nodeName"] in self._nodes
        ]

    def is_starting(self) -> bool:
        stamps = (kube.condition(pod, "Ready").get("lastTransitionTime") for pod in self._pods())
        return any(map(self.is_young, filter(None, stamps)))

    def _ready_pods(self, component: str = "") -> list[Object]:
        pods = [
            pod
            for pod in self._pods()
            if component in ("", pod["metadata"]["labels"].get("app.kubernetes.io/component"))
        ]
        # A DaemonSet's pod for a node that is down may wait for the scheduler.
        placed = [pod for pod in pods if pod["spec"].get("nodeName")]
        if late := [f"{_label(pod)} ({_why(pod)})" for pod in placed or pods if not kube.is_ready(pod)]:
            raise FaultError(f"these of its pods are not ready: {_listed(late)}")
        if not placed:
            raise FaultError(f"it has no {component or 'running'} pod on a node that is up")
        return placed

    def _ingress_fault(self, pod: Object) -> str:
        if not (web := _port(pod, "web")):
            return ""
        on_node = (web.get("hostIP") or pod["status"]["hostIP"], web.get("hostPort"))
        ip, port = on_node if web.get("hostPort") else (pod["status"]["podIP"], web["containerPort"])
        status = self._host.network.status_of(
            f"http://{ips.bracketed(ip)}:{port}{objects.TRIAL_PATH}", objects.TRIAL_HOST
        )
        # The operator may have every request redirected, or asked for a password.
        is_unrouted = status == HTTPStatus.NOT_FOUND and objects.serves_ingresses(self._chart)
        if status and not is_unrouted and status < HTTPStatus.INTERNAL_SERVER_ERROR:
            return ""
        return f"{pod['spec']['nodeName']} ({f'the status {status}' if status else 'no answer'} on port {port})"

    def _ingress(self) -> None:
        if faults := list(filter(None, self._host.clock.in_parallel(self._ingress_fault, self._ready_pods(), 32))):
            raise FaultError(f"a request does not get through on {_listed(faults)}")
        service = self._api.get(f"{self._space}/services/{self._chart.name}")
        if service and service["spec"].get("type") == "LoadBalancer" and not given_addresses(service):
            raise FaultError(f"the Service {_label(service)} has no address")

    def _metrics(self) -> None:
        try:
            measured = self._api.get("/apis/metrics.k8s.io/v1beta1/nodes", seconds=5) or {}
        except KeelError as error:
            self._ready_pods()
            raise FaultError(f"its API does not answer ({error})") from None
        if missing := sorted(set(self._nodes) - {each["metadata"]["name"] for each in measured.get("items", ())}):
            raise FaultError(f"it has no metrics of {_listed(missing)}")

    def _load_balancer(self) -> None:
        self._ready_pods("controller")
        speakers = self._ready_pods("speaker")

        def is_cut_off(pod: Object) -> bool:
            port = _port(pod, "memberlist-tcp").get("containerPort")
            return port is not None and not self._host.network.is_open(pod["status"]["hostIP"], port)

        answers = self._host.clock.in_parallel(is_cut_off, speakers, 32)
        if closed := [pod["spec"]["nodeName"] for pod, is_closed in zip(speakers, answers) if is_closed]:
            raise FaultError(f"the speakers' port {catalog.MEMBERLIST_PORT} does not answer on {_listed(closed)}")
        if self._api.get(self._pool_path) is None:
            raise FaultError(f"its IPAddressPool {objects.POOL} is gone")

    @property
    def _pool_path(self) -> str:
        return f"/apis/metallb.io/v1beta1/namespaces/{self._chart.namespace}/ipaddresspools/{objects.POOL}"

    def _classes(self) -> list[str]:
        found = self._api.items(rivals.CLASSES[STORAGE], labelSelector=f"{catalog.NAME_LABEL}={self._chart.name}")
        return [each["metadata"]["name"] for each in found]

    def _storage(self) -> None:
        self._ready_pods()
        if not self._classes() and catalog.setting(self._chart, "storageClass.create", default=True):
            raise FaultError("its StorageClass is gone")

    def look(self) -> None:
        """Writes nothing."""
        {INGRESS: self._ingress, METRICS: self._metrics, LOAD_BALANCER: self._load_balancer, STORAGE: self._storage}[
            self._name
        ]()

    def unserved(self) -> str:
        """Names the operator's claims or Services that have long been waiting for the add-on."""
        if self._name == STORAGE:
            classes = self._classes()
            found = [
                claim
                for claim in self._api.items("/api/v1/persistentvolumeclaims")
                if claim["spec"].get("storageClassName") in classes and not claim["spec"].get("volumeName")
                if claim["metadata"].get("annotations", {}).get(_SELECTED_NODE) in self._nodes
            ]
        elif self._name == LOAD_BALANCER:
            found = [each for each in self._balanced() if not given_addresses(each)]
        else:
            return ""
        return _listed([_label(each) for each in found if not self.is_young(each["metadata"]["creationTimestamp"])])

    def _balanced(self) -> list[Object]:
        found = self._api.items("/api/v1/services", fieldSelector="spec.type=LoadBalancer")
        ours = catalog.setting(self._chart, "loadBalancerClass", "")
        return [each for each in found if each["spec"].get("loadBalancerClass", "") == ours]

    def _wait_until_gone(self, path: str) -> None:
        def check() -> None:
            if self._api.get(path):
                raise FaultError("the volume of a deleted claim is not removed")

        self._host.clock.retry(check, KeelError, SECONDS, pause=0.5)

    @contextlib.contextmanager
    def _made(self, document: Object) -> Iterator[str]:
        """Takes up what an interrupted trial has left, and yields the object's path."""
        path = kube.path_of(document)
        try:
            if self._api.get(path) is None:
                Applier(self._api).apply(document)
            yield path
        finally:
            self._api.send("DELETE", path)

    def _storage_node(self) -> str:
        paths = {each.get("node"): each.get("paths") for each in catalog.setting(self._chart, "nodePathMap", [])}
        # The provisioner's own node is known to run pods.
        nodes = [*(pod["spec"]["nodeName"] for pod in self._pods() if "nodeName" in pod["spec"]), *sorted(self._nodes)]
        return next((each for each in nodes if not paths or paths.get(each, paths.get(catalog.OTHER_NODES))), "")

    def _provision(self) -> None:
        """The annotation stands in for the scheduler, so the claim needs no pod."""
        if not (classes := self._classes()) or not (node := self._storage_node()):
            return
        spec = {"storageClassName": classes[0], "accessModes": ["ReadWriteOnce"]}
        claim = objects.document("v1", "PersistentVolumeClaim", objects.TRIAL, self._chart.namespace)
        claim["spec"] = {**spec, "resources": {"requests": {"storage": "1Mi"}}}
        claim["metadata"]["annotations"] = {_SELECTED_NODE: node}

        def volume() -> str:
            if not (name := (self._api.get(path) or {}).get("spec", {}).get("volumeName")):
                image = catalog.unrendered_images(STORAGE, self._chart)[0]
                raise FaultError(f"a claim gets no volume on {node}, whose helper pod needs the image {image}")
            return f"/api/v1/persistentvolumes/{name}"

        with self._made(claim) as path:
            made = self._host.clock.retry(volume, KeelError, SECONDS, pause=0.5)
            self._api.patch(made, {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
        self._wait_until_gone(made)

    def _take_address(self) -> None:
        """A Service that has an address of the pool is proof enough, and may hold the last one."""
        pool = [Span.of(each.replace(" ", "")) for each in (self._api.get(self._pool_path) or {})["spec"]["addresses"]]
        others = (each for each in self._balanced() if each["metadata"]["name"] != objects.TRIAL)
        given = [Span.of(ip) for each in others for ip in given_addresses(each) if values.is_address(ip)]
        if any(span.overlaps(each) for span in pool for each in given):
            return
        spec = {
            "type": "LoadBalancer",
            "ipFamilies": [f"IPv{pool[0].family}"],
            "ports": [{"protocol": "TCP", "port": 9}],
            "allocateLoadBalancerNodePorts": False,
            "loadBalancerClass": catalog.setting(self._chart, "loadBalancerClass") or None,
        }

        def check() -> None:
            if not ((found := self._api.get(path)) and given_addresses(found)):
                raise FaultError("a Service gets no address")

        with self._made(objects.document("v1", "Service", objects.TRIAL, self._chart.namespace, spec=spec)) as path:
            self._host.clock.retry(check, KeelError, SECONDS, pause=0.5)

    def prove(self) -> None:
        """Asks the add-on for what it gives, and gives that back."""
        if self._name == STORAGE:
            self._provision()
        elif self._name == LOAD_BALANCER:
            self._take_address()
