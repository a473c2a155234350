"""The add-ons' programs, as far as the trials see them."""

import re

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.addons import catalog
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import UnreachableError

from . import helm, kube, network

LONG_AGO = "2001-01-01T00:00:00Z"
_PORTS = [{"name": "web", "containerPort": 8000, "hostPort": 80}, {"name": "memberlist-tcp", "containerPort": 7946}]
_KINDS = {
    "/apis/networking.k8s.io/v1": {"NetworkPolicy": True, "Ingress": True},
    "/apis/metallb.io/v1beta1": {"IPAddressPool": True, "L2Advertisement": True},
    "/apis/apiextensions.k8s.io/v1": {"Definition": False},
}


def _manifest(chart):
    marks = {"meta.helm.sh/release-name": chart.name, "meta.helm.sh/release-namespace": chart.namespace}
    metadata = {"name": chart.name, "namespace": chart.namespace, "annotations": marks}
    return [
        {"apiVersion": "v1", "kind": kind, "metadata": {**metadata, "uid": kind + chart.name}, "spec": {}}
        for kind in ("ServiceAccount", "PersistentVolumeClaim")
    ]


class Programs:
    """Each word in `faults` breaks one thing."""

    def __init__(self, cluster, monkeypatch):
        self.cluster, self.faults, self.charts, self.served = cluster, set(), {}, []
        install, answer, is_open = helm.FakeHelm.install, kube.Api.answer, network.FakeNetwork.is_open

        def installing(session, chart, path, **options):
            install(session, chart, path, **options)
            self._start(chart)

        def answering(api, method, url, body, kind):
            path = url.partition("?")[0]
            if path.startswith("/apis/metrics.k8s.io"):
                return self._metrics()
            if method == "DELETE" and (release := re.search(r"sh.helm.release.v1.(.+).v\d+$", path)):
                cluster["s1"].host.helm.releases.pop(release[1], None)
            if method == "DELETE" and path.endswith("claims/kubekeel-trial"):
                answer(api, "DELETE", "/api/v1/persistentvolumes/trial", None, "")
            if method == "PATCH" and path.endswith("/kubekeel-trial") and "dryRun" not in url:
                body = self._serve(body)
            return answer(api, method, url, body, kind)

        def opening(adapter, ip, port, seconds=2):
            answers = {80: "web server" in self.faults, 443: False, 7946: "firewall" not in self.faults}
            return answers[port] if port in answers and cluster.world.at(ip) else is_open(adapter, ip, port, seconds)

        monkeypatch.setattr(
            kube, "_PATH", re.compile(kube._PATH.pattern.replace("/v1", "/v1(?:beta1)?").replace("[a-z]+", "[a-z2]+"))
        )
        monkeypatch.setattr(kube, "_KINDS", {**kube._KINDS, **_KINDS})
        monkeypatch.setattr(kube.Api, "answer", answering)
        monkeypatch.setattr(helm.FakeHelm, "install", installing)
        monkeypatch.setattr(helm.FakeHelm, "manifest", lambda _session, chart, _revision: _manifest(chart))
        monkeypatch.setattr(network.FakeNetwork, "is_open", opening)
        monkeypatch.setattr(network.FakeNetwork, "status_of", lambda *_: 404 if "route" in self.faults else 200)

    def put(self, folder, document):
        self.cluster.api.send("PATCH", f"{folder}/{document['metadata']['name']}", document, "apply-patch+yaml")

    def _start(self, chart):
        self.charts[chart.name], space = chart, f"/api/v1/namespaces/{chart.namespace}"
        labels = {catalog.NAME_LABEL: chart.name}
        for each in _manifest(chart):
            self.put(f"{space}/{each['kind'].lower()}s", each)
        for part in ("controller", "speaker"):
            metadata = {
                "name": f"{chart.name}-{part}",
                "namespace": chart.namespace,
                "ownerReferences": [{"kind": "DaemonSet", "controller": True}],
            }
            metadata["labels"] = {**labels, "app.kubernetes.io/component": part}
            status = {"hostIP": self.cluster["a1"].ip, "conditions": [{"type": "Ready", "status": "True"}]}
            spec = {"nodeName": "a1", "containers": [{"ports": _PORTS}]}
            self.put(f"{space}/pods", {"metadata": metadata, "spec": spec, "status": status})
        if chart.name == "local-path-provisioner":
            metadata = {**_manifest(chart)[0]["metadata"], "name": "local-path", "labels": labels}
            self.put("/apis/storage.k8s.io/v1/storageclasses", {"metadata": metadata})

    def _metrics(self):
        if "api" in self.faults:
            raise UnreachableError("the API server answered with 503")
        return {"items": [{"metadata": {"name": name}} for name in self.cluster.inventory if name not in self.faults]}

    def _serve(self, body):
        if body["kind"] == "PersistentVolumeClaim" and "helper" not in self.faults:
            self.served.append("volume")
            self.put("/api/v1/persistentvolumes", {"metadata": {"name": "trial"}, "spec": {}})
            return {**body, "spec": {**body["spec"], "volumeName": "trial"}}
        if body["spec"].get("type") == "LoadBalancer":
            self.served.append("address")
            return {
                **body,
                "status": {"loadBalancer": {"ingress": [] if "pool" in self.faults else [{"ip": "198.51.100.1"}]}},
            }
        return body
