"""A word that merely stands somewhere in an operator's file or object decides nothing."""

import json

from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import executor
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.adoption import static_pods
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.rotation import api_updates

KUBECONFIG = """\
# server: https://old.example:6443
current-context: used
contexts: [{name: used, context: {cluster: second}}]
clusters:
- {name: first, cluster: {server: "https://first.example:6443"}}
- {name: second, cluster: {server: "https://second.example:6443"}}
"""


def test_a_static_pod_keeps_the_server_of_its_current_context(single):
    server, path = single["s1"], "/etc/kubernetes/admin.conf"
    server.disk.put(path, KUBECONFIG)
    executor.execute(static_pods.take_over(server.host, path, ["vip"]))
    written = json.loads(server.disk.read(path).partition("\n")[2])
    assert written["clusters"][0]["cluster"]["server"] == "https://second.example:6443"
    assert not executor.execute(static_pods.refresh(server.host)).changes


def test_only_pods_that_mount_the_clusters_ca_are_named(single):
    volumes = {
        "direct": {"configMap": {"name": "kube-root-ca.crt"}},
        "projected": {"projected": {"sources": [{"downwardAPI": {}}, {"configMap": {"name": "kube-root-ca.crt"}}]}},
        "other": {"hostPath": {"path": "/backup/kube-root-ca.crt"}},
    }
    for name, volume in volumes.items():
        metadata = {"creationTimestamp": "2001-01-01T00:00:00Z"}
        single.create("Pod", name, metadata=metadata, spec={"volumes": [volume]}, status={"phase": "Running"})
    assert api_updates.pods_older_than(single.api, 2 << 30) == ["default/direct", "default/projected"]
