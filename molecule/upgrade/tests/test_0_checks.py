"""What 1.34.3 rejects or no longer serves stops an upgrade from 1.33.4, and each way out works."""

import base64
import gzip
import json
import re

from harness import lab, wait_for
from harness.cluster import each, etcdctl, pids, words

SERVERS = ("u1", "u2", "u3")
HOSTS = (*SERVERS, "v1")
OLD, NEW = "1.33.4", "1.34.3"
BETA = "admissionregistration.k8s.io/v1beta1"
POLICIES = f"/apis/{BETA}/validatingadmissionpolicies"
# 1.34 takes this flag, but has no policies or classes in these versions. The garbage collector watches the classes.
API = {"runtime-config": f"{BETA}=true,resource.k8s.io/v1alpha3=true"}
REJECTED = {
    "keel_scheduler_args": {"feature-gates": "PodDisruptionConditions=true,ContextualLogging=true"},
    "keel_kubelet_args": {"register-schedulable": "true", "v": 1},
    "keel_kubelet_config": {"featureGates": {"DevicePluginCDIDevices": True}, "maxPods": 100},
}
BINDING = {
    "apiVersion": BETA,
    "kind": "ValidatingAdmissionPolicyBinding",
    "metadata": {"name": "idle"},
    "spec": {"policyName": "none", "validationActions": ["Warn"]},
}
TRACES = "ls -A /opt/kubekeel/* /dev/shm /var/lib/kubekeel/snapshots; readlink /etc/kubekeel/current; pgrep -u 65533; :"


def release(document):
    """The Secret in which Helm keeps a release's revision."""
    packed = gzip.compress(json.dumps({"name": "old", "version": 1, "manifest": json.dumps(document)}).encode())
    labels = {"owner": "helm", "name": "old", "version": "1", "status": "deployed"}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "sh.helm.release.v1.old.v1", "labels": labels},
        "stringData": {"release": base64.b64encode(packed).decode()},
    }


def findings(output):
    return words(json.loads(re.search(r"(?m)^fatal: .*?=> (.*)$", output)[1])["msg"])


def test_it_names_everything_at_once_and_leaves_nothing(cluster):
    cluster.variables.update(keel_kubernetes_version=NEW, keel_apiserver_args=API, **REJECTED)
    cluster.play("site", keel_kubernetes_version=OLD)
    cluster.kubectl("get", "--raw", POLICIES, on="u2")
    cluster.apply(release(BINDING))
    stored = {"apiVersion": "resource.k8s.io/v1alpha3", "kind": "DeviceClass", "metadata": {"name": "old", "uid": "1"}}
    etcdctl("u1", f"put /registry/deviceclasses/old '{json.dumps(stored)}'")
    given = {
        "keel_manifests": [str(cluster.file(BINDING))],
        "keel_kube_proxy_args": {"feature-gates": "NodeSwap=false"},
    }
    before = pids(*HOSTS), each(HOSTS, TRACES)
    found = findings(cluster.refused("upgrade", "--check", **given))
    print(found)
    for expected in (
        f"kube-scheduler {NEW} rejects --feature-gates=PodDisruptionConditions=true",
        f"kubelet {NEW} rejects --register-schedulable",
        f"kubelet {NEW} rejects featureGates.DevicePluginCDIDevices",
        f"kube-proxy {NEW} rejects --feature-gates=NodeSwap=false",
        f"site -e keel_kubernetes_version={OLD}",
        f"validatingadmissionpolicies in {BETA}, which was requested on u2 by",
        "with kubectl/",
        "etcd holds 1 DeviceClass in resource.k8s.io/v1alpha3",
        f"keel_manifests has the ValidatingAdmissionPolicyBinding idle in {BETA}",
        "The Helm release default/old has",
    ):
        assert expected in found
    assert not [innocent for innocent in ("ContextualLogging", "maxPods", "ServiceCIDR") if innocent in found]
    assert findings(cluster.refused("upgrade", **given)) == found
    assert (pids(*HOSTS), each(HOSTS, TRACES)) == before


def test_the_ways_out_work(cluster):
    cluster.kubectl("delete", "secret", "sh.helm.release.v1.old.v1")
    classes = cluster.kubectl("get", "deviceclass.resource.k8s.io", "-A", "-o", "json", on="u2")
    cluster.kubectl("replace", "-f", "-", stdin=classes, on="u2")
    lab.ssh("u2", "systemctl restart kubekeel-apiserver")
    wait_for("u2's API server", lambda: cluster.kubectl("get", "--raw", "/readyz", on="u2"))
    # The namespace controller sweeps every resource that is served.
    cluster.kubectl("create", "namespace", "brief")
    cluster.kubectl("delete", "namespace", "brief", "--wait=false")
    cluster.variables.update({name: {} for name in REJECTED})
    cluster.play("site", keel_kubernetes_version=OLD)
    output = words(cluster.play("upgrade", "--check"))
    assert "look like the control plane's own" in output
    assert "cannot be tried" not in output


def test_a_plain_cluster_is_left(cluster):
    cluster.kubectl("delete", "deviceclass", "old")
    cluster.play("site", keel_kubernetes_version=OLD, keel_apiserver_args={})
    for name in ("keel_apiserver_args", *REJECTED):
        del cluster.variables[name]
    assert "runtime-config" not in lab.ssh("u1", "systemctl cat kubekeel-apiserver").stdout
