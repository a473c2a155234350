"""The snapshot from before the upgrade takes every node back."""

import json

from harness import lab
from harness.cluster import changed, each, words

SERVERS, OLD = ("u1", "u2", "u3"), "1.33.4"


def test_every_node_gets_the_snapshots_versions(cluster):
    found = each(SERVERS, f"ls /var/lib/kubekeel/snapshots/*_upgrade_*k8s{OLD}* 2>/dev/null; true").values()
    given = {"keel_snapshot": min("".join(found).split()), "keel_confirm": cluster.name}
    assert f"The snapshot is of Kubernetes {OLD}" in words(cluster.refused("restore", "--check", **given))
    cluster.variables.update(keel_kubernetes_version="", keel_etcd_version="")
    # The reinstalled server needs the older etcd, which the lab's own artifacts have.
    cluster.variables.pop("keel_artifacts_dir", None)
    assert f"of Kubernetes {OLD}" in words(cluster.play("restore", **given))
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in cluster.get("nodes")["items"]} == {f"v{OLD}"}
    status = json.loads(lab.ssh("u3", "kubekeel etcdctl endpoint status -w json").stdout)
    assert f"etcd{status[0]['Status']['version']}_" in given["keel_snapshot"]
    # With any notice about versions, the cluster would need attention.
    assert "The cluster is healthy." in cluster.play("status")
    cluster.check_network("back", ["u1"], client="v1")
    assert changed(cluster.play("site")) == set()
