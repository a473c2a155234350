"""A namespace is deleted, and comes back."""

import base64
import re

import pytest
import yaml

from harness import lab, probe, wait_for
from harness.cluster import BUSYBOX, pids, words

SHOP = f"""
apiVersion: v1
kind: Namespace
metadata: {{name: shop, labels: {{team: a}}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {{name: stock}}
spec:
  capacity: {{storage: 1Mi}}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Retain
  hostPath: {{path: /srv/stock}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: stock, namespace: shop}}
spec: {{accessModes: [ReadWriteOnce], storageClassName: "", resources: {{requests: {{storage: 1Mi}}}}}}
---
apiVersion: v1
kind: Secret
metadata: {{name: password, namespace: shop}}
stringData: {{word: hidden}}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {{name: token, namespace: shop, annotations: {{kubernetes.io/service-account.name: robot}}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {{name: quota, namespace: shop}}
spec: {{hard: {{pods: "10"}}}}
---
apiVersion: v1
kind: Service
metadata: {{name: web, namespace: shop}}
spec: {{type: NodePort, selector: {{app: web}}, ports: [{{port: 80}}]}}
---
apiVersion: v1
kind: Service
metadata: {{name: other, namespace: shop}}
spec: {{ports: [{{port: 80}}]}}
---
apiVersion: example.com/v1
kind: Widget
metadata: {{name: blue, namespace: shop}}
spec: {{size: 3}}
---
apiVersion: batch/v1
kind: Job
metadata: {{name: waiting, namespace: shop}}
spec:
  suspend: true
  template: {{spec: {{restartPolicy: Never, containers: [{{name: main, image: {BUSYBOX}}}]}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web, namespace: shop}}
spec:
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      nodeName: a1
      terminationGracePeriodSeconds: 0
      containers:
        - {{name: main, image: {BUSYBOX}, command: [sleep, "9999"], volumeMounts: [{{name: stock, mountPath: /stock}}]}}
      volumes: [{{name: stock, persistentVolumeClaim: {{claimName: stock}}}}]
"""
DEFINITION = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {x-kubernetes-preserve-unknown-fields: true}}}
"""
GIVEN = {"keel_snapshot": "latest", "keel_recover_namespace": "shop"}


def lists(output):
    return re.findall(r'"(?:Made|Would make|(Skipped)): (.*?)",?$', output, re.MULTILINE)


@pytest.fixture(scope="module")
def services(cluster):
    """Deletes the namespace after a snapshot, and returns its Services as they were."""
    documents = list(yaml.safe_load_all(SHOP))
    cluster.apply(yaml.safe_load(DEFINITION), documents[0])
    cluster.kubectl("-n", "shop", "create", "serviceaccount", "robot")
    wait_for("the definition", lambda: cluster.apply(*documents) is None)
    cluster.kubectl("-n", "shop", "patch", "serviceaccount", "default", "-p", '{"imagePullSecrets":[{"name":"x"}]}')
    cluster.kubectl("-n", "shop", "rollout", "status", "deployment/web", "--timeout=90s")
    cluster.kubectl("-n", "shop", "exec", "deployment/web", "--", "sh", "-c", "echo precious >/stock/file")
    cluster.pod("bystander", "a1")
    found = {each["metadata"]["name"]: each["spec"] for each in cluster.get("-n", "shop", "services")["items"]}
    cluster.play("snapshot")
    cluster.kubectl("delete", "namespace", "shop", "--wait=false")
    wait_for("the namespace to go", lambda: "shop" not in cluster.kubectl("get", "namespaces"), 90)
    cluster.kubectl("create", "service", "clusterip", "thief", "--tcp=80", f"--clusterip={found['other']['clusterIP']}")
    return found


def test_a_deleted_namespace_comes_back_as_the_dry_run_said(cluster, services):
    before, dry = pids("s1", "a1"), cluster.play("recover", "--check", **GIVEN)
    assert "shop" not in cluster.kubectl("get", "namespaces")
    with probe.writing(cluster, "a1") as writes:
        output = cluster.play("recover", **GIVEN)
    print(*lists(output), sep="\n")
    assert lists(dry) == lists(output) != []
    assert (writes.failed, pids("s1", "a1")) == ([], before)
    assert cluster.get("pod", "bystander")["status"]["containerStatuses"][0]["restartCount"] == 0

    def get(*arguments):
        return cluster.get("-n", "shop", *arguments)

    assert get("namespace", "shop")["metadata"]["labels"]["team"] == "a"
    assert base64.b64decode(get("secret", "password")["data"]["word"]) == b"hidden"
    assert (get("widget", "blue")["spec"], get("service", "web")["spec"]) == ({"size": 3}, services["web"])
    assert get("service", "other")["spec"]["clusterIP"] != services["other"]["clusterIP"]
    assert get("serviceaccount", "default")["imagePullSecrets"] == [{"name": "x"}]
    assert get("job", "waiting")["spec"]["suspend"]
    wait_for("a new token", lambda: get("secret", "token").get("data", {}).get("token"))
    cluster.kubectl("-n", "shop", "rollout", "status", "deployment/web", "--timeout=90s")
    assert cluster.kubectl("-n", "shop", "exec", "deployment/web", "--", "cat", "/stock/file") == "precious\n"
    assert (len(get("pods")["items"]), get("pvc", "stock")["status"]["phase"]) == (1, "Bound")


def test_only_what_is_missing_is_made_and_what_cannot_be_is_named(cluster, services):
    cluster.kubectl("-n", "shop", "delete", "service", "web")
    cluster.kubectl("-n", "shop", "patch", "secret", "password", "-p", '{"stringData":{"word":"newer"}}')
    cluster.kubectl("delete", "crd", "widgets.example.com")
    output = cluster.refused("recover", **GIVEN)
    assert [line for is_skipped, line in lists(output) if not is_skipped] == ["Service web"]
    assert "COULD NOT MAKE: Widget.example.com blue (the cluster no longer serves it" in words(output)
    assert base64.b64decode(cluster.get("-n", "shop", "secret", "password")["data"]["word"]) == b"newer"
    assert lab.ssh("s1", "ls -d /var/lib/kubekeel/drill", check=False).returncode
